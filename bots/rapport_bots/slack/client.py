"""Everything a worker does on Slack, over the Web API alone."""

import unicodedata
from contextlib import suppress
from typing import Self

import aiohttp
from yarl import URL

from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import (
    HistoryMessage,
    HistoryRange,
    NoticeTarget,
    ReplyRenderer,
    ReplyTarget,
)
from rapport_bots.platform.errors import PlatformError, suppress_codes
from rapport_bots.platform.events import Attachment
from rapport_bots.platform.pages import ChannelPeriod, HistoryPage, NamedChannel
from rapport_bots.slack import files, voice
from rapport_bots.slack.api import SlackApi, platform_errors
from rapport_bots.slack.blocks import card_messages
from rapport_bots.slack.config import SlackConfig
from rapport_bots.slack.directory import SlackDirectory
from rapport_bots.slack.history import read_history
from rapport_bots.slack.pages import SlackPages
from rapport_bots.slack.renderer import SlackRenderer
from rapport_memory.refs import AccountRef, MessageRef, RoomKind, RoomRef, SpaceRef, ThreadRef

TIMEOUT = aiohttp.ClientTimeout(total=120, connect=10, sock_read=15)


class SlackClient:
    """Slack's `PlatformClient`, for use in `async with`. Entering makes no request."""

    api: SlackApi
    directory: SlackDirectory

    def __init__(self, config: SlackConfig) -> None:
        self._config = config

    async def __aenter__(self) -> Self:
        self.api = SlackApi(self._config, aiohttp.ClientSession(timeout=TIMEOUT))
        self.directory = SlackDirectory(self.api)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.directory.roster.aclose()
        await self.api.http.close()

    def renderer(self, target: ReplyTarget | NoticeTarget) -> ReplyRenderer:
        return SlackRenderer(self.api, self.directory, target)

    async def room_kind(self, room: RoomRef) -> RoomKind:
        return RoomKind.DIRECT if room.is_direct else await self.directory.channel_kind(room.key)

    async def roles_in(self, space: SpaceRef, account: AccountRef) -> frozenset[str] | None:
        me = await self.directory.identity()
        if space == me.space and account == me.account(account.user):
            with suppress_codes("user_not_found"):
                person = await self.directory.fetch_person(account.user)
                return frozenset() if person.is_active and not person.is_outsider else None
        return None

    async def history(self, thread: ThreadRef, wanted: HistoryRange) -> list[HistoryMessage]:
        return await read_history(self.api, self.directory, thread, wanted)

    async def find_channels(
        self, space: SpaceRef, account: AccountRef, name: str
    ) -> list[NamedChannel]:
        found = await self.directory.channels_named(name)
        return [NamedChannel(RoomRef(space, each["id"]), each["name"]) for each in found]

    async def can_read(self, room: RoomRef, account: AccountRef) -> bool:
        is_public = await self.directory.is_public(room.key)
        if is_public and await self.roles_in(room.space, account) is not None:
            return True
        return await self.directory.has_member(room.key, account.user)

    async def is_deactivated(self, account: AccountRef) -> bool:
        with suppress_codes("user_not_found", "user_not_visible"):  # as in a shared channel
            return not (await self.directory.find_person(account.user)).is_active
        return False

    async def can_be_pinged(self, room: RoomRef, account: AccountRef) -> bool:
        return await self.directory.has_member(room.key, account.user)  # in a public one too

    async def read_page(
        self, thread: ThreadRef, period: ChannelPeriod, cursor: str = ""
    ) -> HistoryPage:
        return await SlackPages(self.api, self.directory, thread, period).read(cursor)

    async def download(self, message: MessageRef | None, file: Attachment, limit: int) -> bytes:
        return await files.download(self.api, file.key, limit)

    async def transcript(self, clip: Attachment) -> str | None:
        return await voice.transcript(self.api, clip.key)

    async def mark_learned(self, message: MessageRef, emoji: str) -> None:
        with suppress_codes("already_reacted"):
            await self.api.reactions_add(
                channel=message.channel, timestamp=message.key, name=_emoji_name(emoji)
            )

    async def send_ephemeral(self, thread: ThreadRef, account: AccountRef, card: Card) -> None:
        with suppress_codes(
            "user_not_in_channel", "channel_not_found", "not_in_channel", "is_archived"
        ):
            return await self._send_ephemeral(thread, account, card)
        return await self._send_ephemeral(await self.direct_thread(account), account, card)

    async def direct_thread(self, account: AccountRef) -> ThreadRef:
        opened = await self.api.conversations_open(users=account.user)
        return ThreadRef(RoomRef.direct(account), opened["channel"]["id"])

    async def send_file(self, account: AccountRef, name: str, content: bytes) -> None:
        channel = (await self.direct_thread(account)).channel
        with platform_errors():
            await self.api.files_upload_v2(channel=channel, filename=name, content=content)

    def link(self, thread: ThreadRef, message: MessageRef) -> str | None:
        if not (message.channel.isupper() and message.key.replace(".", "", 1).isdigit()):
            return None  # imported from elsewhere
        site = URL(self.directory.me.url if self.directory.me else "https://slack.com/")
        url = site / "archives" / message.channel / f"p{message.key.replace('.', '')}"
        if thread.key not in ("", message.key):
            url = url.with_query(thread_ts=thread.key, cid=message.channel)
        return str(url)

    async def _send_ephemeral(self, thread: ThreadRef, account: AccountRef, card: Card) -> None:
        # Slack accepts an ephemeral message for a thread with no replies, and never shows it.
        root = thread.key if thread.key and await self._has_replies(thread) else None
        for message in card_messages(card, thread.key):
            await self.api.chat_postEphemeral(
                channel=thread.channel, user=account.user, thread_ts=root, **message
            )

    async def _has_replies(self, thread: ThreadRef) -> bool:
        with suppress(PlatformError):
            page = await self.api.conversations_replies(
                channel=thread.channel, ts=thread.key, limit=1
            )
            return any(message.get("reply_count") for message in page["messages"])
        return False


def _emoji_name(emoji: str) -> str:
    """Slack reacts by name. For a character, that is often its Unicode name, as with `brain`."""
    name = emoji.strip(":") if emoji.isascii() else unicodedata.name(emoji[0], "")
    return name.lower().replace(" ", "_")
