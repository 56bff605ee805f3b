"""Post a reply or notice on Discord."""

import re
from hashlib import blake2b

from discord import MessageFlags
from discord.utils import time_snowflake

from rapport_bots.discord.cards import clip
from rapport_bots.discord.footer import with_footer
from rapport_bots.discord.markdown import discord_parts
from rapport_bots.discord.messages import is_spoken
from rapport_bots.discord.rest import NO_PINGS, ErrorCode, Json, RestClient
from rapport_bots.markdown.splitter import with_mention
from rapport_bots.platform.client import NoticeTarget, PostId, ReplyTarget
from rapport_bots.platform.errors import (
    PermanentError,
    PlatformError,
    TransientError,
    suppress_codes,
)
from rapport_bots.platform.footer import NO_FOOTER, Footer
from rapport_memory.refs import MessageRef

PAGE = 100
PAGES_SEARCHED = 10
_NO_PINGS_OR_PREVIEWS: Json = {
    **NO_PINGS,
    "flags": MessageFlags.suppress_embeds.flag,
}  # edits must repeat both


class DiscordRenderer:
    """Posts messages and edits them, first opening a thread on the question if it needs one.

    A post's id is `channel/message`, so a worker that takes over learns where the reply is.
    Messages carry no metadata, so `find` takes the bot's first text after the last recorded one.
    """

    pace = 1.2  # a channel takes five edits in five seconds
    has_status_line = False

    def __init__(self, rest: RestClient, target: ReplyTarget | NoticeTarget) -> None:
        self._rest, self._thread = rest, target.thread
        self._question = target if isinstance(target, ReplyTarget) else None
        if isinstance(target, ReplyTarget):
            self._nonce = self._oldest = target.ref.key
            # A thread that is opened on a message takes that message's id.
            self._opens_thread = target.thread.key == target.ref.key != target.ref.channel
        else:
            # A nonce has at most 25 characters.
            self._nonce = blake2b(target.key.encode(), digest_size=8).hexdigest()
            self._oldest, self._opens_thread = str(time_snowflake(target.earliest)), False
        self._options, self._mention = _NO_PINGS_OR_PREVIEWS, ""
        if isinstance(target, NoticeTarget) and target.pings:
            allowed = NO_PINGS["allowed_mentions"] | {"users": [target.pings.user]}
            self._options = self._options | {"allowed_mentions": allowed}
            self._mention = f"<@{target.pings.user}>"
        self._channel = self._thread.key or self._thread.channel
        self._needs_thread = self._opens_thread  # until it is open, or a post shows the place
        self._deleted: set[PostId] = set()

    def parts(self, markdown: str) -> list[str]:
        return with_mention(self._mention, markdown, discord_parts)

    def use_plain_text(self) -> bool:
        return False

    async def signal(self) -> None:
        await self._rest.call("POST", f"/channels/{await self._reply_channel()}/typing", max_wait=0)

    async def set_status(self, status: str) -> None:
        """Do nothing: a status is part of the footer."""

    async def post(
        self, index: int, text: str, *, final: bool, footer: Footer = NO_FOOTER
    ) -> PostId:
        nonce = f"{self._nonce}.{index}"
        while True:
            message = await self._create(with_footer(text, footer), nonce)
            post = _post_id(message)
            # A nonce that Discord knows returns its first message: with older text, or deleted.
            if post not in self._deleted and await self._ensure_text(message, text, footer):
                return post
            nonce = message["id"]

    async def update(
        self, post: PostId, text: str, *, final: bool, footer: Footer = NO_FOOTER
    ) -> None:
        path, body = self._follow(post), with_footer(text, footer) | self._options
        with suppress_codes(ErrorCode.THREAD_ARCHIVED):
            await self._rest.call("PATCH", path, body, max_wait=0)
            return
        await self._rest.call("PATCH", f"/channels/{self._channel}", {"archived": False})
        await self._rest.call("PATCH", path, body, max_wait=0)

    async def find(self, index: int, after: PostId | None) -> PostId | None:
        thread = self._thread
        since = max(int(self._oldest), int(after.partition("/")[2]) if after else 0)
        if self._opens_thread and index and after:
            self._follow(after)  # the thread is this reply's own, so that is its part before
        places = [thread.key, thread.channel] if self._opens_thread else [self._channel]
        for channel in places:
            if post := await self._first_post(channel, since):
                self._follow(post)
                return post
        return None

    async def delete(self, post: PostId) -> None:
        self._deleted.add(post)
        with suppress_codes(ErrorCode.UNKNOWN_MESSAGE):
            await self._rest.call("DELETE", self._follow(post))

    def ref(self, post: PostId) -> MessageRef:
        return MessageRef(*post.split("/"))

    async def close(self) -> None:
        """Do nothing: Discord's typing sign ends by itself."""

    def _follow(self, post: PostId) -> str:
        """Keep the rest of the reply beside this post, and return its path."""
        self._channel, _, message = post.partition("/")
        self._needs_thread = False
        return f"/channels/{self._channel}/messages/{message}"

    async def _reply_channel(self) -> str:
        if self._question and self._needs_thread:
            self._channel = await self._open_thread(self._question)
            self._needs_thread = False
        return self._channel

    async def _open_thread(self, question: ReplyTarget) -> str:
        """Return the question's thread, or its channel if Discord will not open one now."""
        asked = question.ref
        body = {"name": clip(" ".join(question.title.split()), 100) or "Question"}
        path = f"/channels/{asked.channel}/messages/{asked.key}/threads"
        try:
            await self._rest.call("POST", path, body, max_wait=0)
        except PlatformError as error:
            if str(error) == ErrorCode.UNKNOWN_MESSAGE:
                raise
            if isinstance(error, TransientError) and str(error) != ErrorCode.RATE_LIMITED:
                raise  # it may be open; the next try will tell
            if str(error) != ErrorCode.THREAD_EXISTS and not await self._thread_exists():
                return asked.channel
        return asked.key

    async def _thread_exists(self) -> bool:
        try:
            await self._rest.get(f"/channels/{self._thread.key}")
        except PermanentError:
            return False
        return True

    def _replies_to(self, channel: str) -> str | None:
        """Return the id of the question if posts stand beside it in a channel, not in a thread."""
        if self._question and channel == self._thread.channel == self._question.ref.channel:
            return self._question.ref.key
        return None

    async def _create(self, shown: Json, nonce: str) -> Json:
        channel = await self._reply_channel()
        body = {**shown, "nonce": nonce, "enforce_nonce": True, **self._options}
        if question := self._replies_to(channel):
            # Every part replies, so that it can be told from other answers around it, and so
            # that Discord refuses it once the question is deleted.
            reply = {"message_id": question, "fail_if_not_exists": True}
            with suppress_codes(ErrorCode.REPLY_NEEDS_HISTORY):
                return await self._send(channel, body | {"message_reference": reply})
        return await self._send(channel, body)

    async def _send(self, channel: str, body: Json) -> Json:
        sent: Json = await self._rest.call(
            "POST", f"/channels/{channel}/messages", body, max_wait=0
        )
        return sent

    async def _ensure_text(self, message: Json, text: str, footer: Footer) -> bool:
        """Make a post read `text`. Return False if it is gone."""
        with suppress_codes(ErrorCode.UNKNOWN_MESSAGE):
            if _look_of(message) != _look_of(with_footer(text, footer)):
                await self.update(_post_id(message), text, final=False, footer=footer)
            return True
        return False

    async def _first_post(self, channel: str, since: int) -> PostId | None:
        bot = await self._rest.bot_id()
        replies_to = self._replies_to(channel)
        for _ in range(PAGES_SEARCHED):
            try:
                page = await self._rest.get(
                    f"/channels/{channel}/messages", after=since, limit=PAGE
                )
            except PermanentError:  # the thread was never opened
                return None
            for message in sorted(page, key=lambda each: int(each["id"])):
                since = int(message["id"])
                if message["author"]["id"] == bot and self._may_be_part(message, replies_to):
                    return _post_id(message)
            if len(page) < PAGE:
                break
        return None

    def _may_be_part(self, message: Json, replies_to: str | None) -> bool:
        is_others = self._question is not None and _pings(message)
        return _has_text(message) and _replied_to(message) == replies_to and not is_others


def _look_of(message: Json) -> tuple[str, list[str]]:
    buttons = (each for row in message.get("components") or () for each in row["components"])
    return message["content"].strip(), [each["custom_id"] for each in buttons]


def _post_id(message: Json) -> PostId:
    return PostId(f"{message['channel_id']}/{message['id']}")


def is_answer(message: Json, *, in_thread: bool) -> bool:
    """Tell the bot's answers from its notices, as far as a message shows."""
    return _has_text(message) and not _pings(message) and bool(in_thread or _replied_to(message))


def _has_text(message: Json) -> bool:
    """Tell a part of an answer or a notice from the bot's cards and files."""
    return is_spoken(message) and bool(message["content"])


def _pings(message: Json) -> bool:
    """Only a notice can begin with a mention: any other is defused."""
    return bool(re.match(r"<@\d", message["content"]))


def _replied_to(message: Json) -> str | None:
    source: str | None = message.get("message_reference", {}).get("message_id")
    return source
