"""Everything a worker does on Discord, over REST alone."""

from http import HTTPStatus
from typing import Self
from urllib.parse import quote

import aiohttp
from yarl import URL

from rapport_bots.discord import cards, channels, messages
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.discord.directory import DiscordDirectory
from rapport_bots.discord.history import HistoryReader
from rapport_bots.discord.pages import DiscordPages
from rapport_bots.discord.renderer import DiscordRenderer
from rapport_bots.discord.rest import NO_PINGS, RestClient
from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import (
    HistoryMessage,
    HistoryRange,
    NoticeTarget,
    ReplyRenderer,
    ReplyTarget,
)
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.events import Attachment
from rapport_bots.platform.pages import ChannelPeriod, HistoryPage, NamedChannel
from rapport_memory.refs import AccountRef, MessageRef, RoomKind, RoomRef, SpaceRef, ThreadRef

FILE_HOSTS = ("https://cdn.discordapp.com", "https://media.discordapp.net")


class DiscordClient:
    """Discord's `PlatformClient`, for use in `async with`. Entering checks the token's form."""

    def __init__(self, config: DiscordConfig) -> None:
        self._config = config
        self.rest = RestClient(config)
        self.directory = DiscordDirectory(self.rest)

    async def __aenter__(self) -> Self:
        self._config.bot_token()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.rest.aclose()

    def renderer(self, target: ReplyTarget | NoticeTarget) -> ReplyRenderer:
        return DiscordRenderer(self.rest, target)

    async def room_kind(self, room: RoomRef) -> RoomKind:
        if room.is_direct:
            return RoomKind.DIRECT
        channel = await self.directory.governing(room)
        is_private = channel["id"] != room.key
        roles = await self.rest.get(f"/guilds/{room.space.key}/roles")
        kind = channels.room_kind(room.space.key, channel, roles, self._config.open_role)
        return RoomKind.CLOSED if is_private and kind is RoomKind.OPEN else kind

    async def roles_in(self, space: SpaceRef, account: AccountRef) -> frozenset[str] | None:
        return await self.directory.roles_in(space.key, account.user)

    async def history(self, thread: ThreadRef, wanted: HistoryRange) -> list[HistoryMessage]:
        if thread.key == wanted.before.key:
            return []
        reader = HistoryReader(self.rest, thread, wanted.longest_wait)
        return await reader.read(wanted, has_content_intent=self._config.reads_content)

    async def find_channels(
        self, space: SpaceRef, account: AccountRef, name: str
    ) -> list[NamedChannel]:
        return await self.directory.channels_named(space.key, account.user, name)

    async def can_read(self, room: RoomRef, account: AccountRef) -> bool:
        channel = await self.directory.governing(room)
        # A bot is told nobody's age, and a private thread's members only with a privileged intent.
        is_unknown = channel.get("nsfw") or channel["id"] != room.key
        return not is_unknown and await self.directory.can_read(room, account.user)

    async def is_deactivated(self, account: AccountRef) -> bool:
        return False

    async def can_be_pinged(self, room: RoomRef, account: AccountRef) -> bool:
        return await self.can_read(room, account)

    async def read_page(
        self, thread: ThreadRef, period: ChannelPeriod, cursor: str = ""
    ) -> HistoryPage:
        if not self._config.reads_content:  # all but the mentions of the bot would be blank
            raise PermanentError("no_content_intent")
        return await DiscordPages(self.directory, thread, period).read(cursor)

    async def download(self, message: MessageRef | None, file: Attachment, limit: int) -> bytes:
        if file.size > limit:
            raise PermanentError("too_large")
        message = file.message or message
        # A slash command's file belongs to no message, so its key is its URL.
        url = await self._fresh_url(message, file) if message and file.key.isdigit() else file.key
        origins = (*FILE_HOSTS, str(URL(self._config.api).origin()))
        if not url.startswith(tuple(f"{origin}/" for origin in origins)):
            raise PermanentError("foreign_host")
        content = bytearray()
        try:
            async with self.rest.session.get(url, allow_redirects=False) as response:
                if response.status != HTTPStatus.OK:
                    transient = response.status == 429 or response.status >= 500
                    raise (TransientError if transient else PermanentError)(str(response.status))
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > limit:
                        raise PermanentError("too_large")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TransientError(type(error).__name__) from None  # the URL holds the file's name
        return bytes(content)

    async def transcript(self, clip: Attachment) -> str | None:
        return None

    async def mark_learned(self, message: MessageRef, emoji: str) -> None:
        path = f"/channels/{message.channel}/messages/{message.key}"
        await self.rest.call("PUT", f"{path}/reactions/{quote(emoji, safe='')}/@me")

    async def send_ephemeral(self, thread: ThreadRef, account: AccountRef, card: Card) -> None:
        # Only an answer to a slash command can be hidden in a channel.
        direct = await self.direct_thread(account)
        for body in cards.draw(card):
            await self.rest.call("POST", f"/channels/{direct.channel}/messages", body)

    async def direct_thread(self, account: AccountRef) -> ThreadRef:
        opened = await self.rest.call("POST", "/users/@me/channels", {"recipient_id": account.user})
        return channels.direct_thread(account, opened["id"])

    async def send_file(self, account: AccountRef, name: str, content: bytes) -> None:
        path = f"/channels/{(await self.direct_thread(account)).channel}/messages"
        body = {"attachments": [{"id": 0, "filename": name}], **NO_PINGS}
        await self.rest.call("POST", path, body, file=(name, content))

    def link(self, thread: ThreadRef, message: MessageRef) -> str | None:
        if not (message.channel.isdigit() and message.key.isdigit()):  # imported, or a command
            return None
        server = thread.room.space.key or "@me"
        return f"https://discord.com/channels/{server}/{message.channel}/{message.key}"

    async def _fresh_url(self, message: MessageRef, file: Attachment) -> str:
        """Ask for the message again, since a file's URL is signed for about a day."""
        payload = await self.rest.get(f"/channels/{message.channel}/messages/{message.key}")
        for each in messages.files_in(payload):
            if each["id"] == file.key:
                return str(each["url"])
        raise PermanentError("file_removed")
