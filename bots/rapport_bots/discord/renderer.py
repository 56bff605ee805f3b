"""The Discord messages of one reply."""

from discord import MessageFlags

from rapport_bots.discord.cards import clip
from rapport_bots.discord.messages import is_spoken
from rapport_bots.discord.rest import NO_PINGS, Code, Json, Rest
from rapport_bots.markdown import discord_parts
from rapport_bots.platform.client import PostId, ReplyTarget
from rapport_bots.platform.errors import PermanentError, PlatformError, TransientError, tolerating
from rapport_memory.refs import MessageRef

PAGE = 100
PAGES_SEARCHED = 10
_QUIET: Json = {**NO_PINGS, "flags": MessageFlags.suppress_embeds.flag}  # edits must repeat both


class DiscordRenderer:
    """A post's id is `channel/message`, so a worker that takes over learns where the reply is."""

    pace = 1.2  # a channel takes five edits in five seconds

    def __init__(self, rest: Rest, question: ReplyTarget) -> None:
        self._rest = rest
        self._question = question
        thread, asked = question.thread, question.ref
        self._opens_thread = thread.key == asked.key and thread.key != asked.channel
        self._channel = None if self._opens_thread else thread.key or thread.channel
        self._deleted: set[PostId] = set()

    def parts(self, markdown: str) -> list[str]:
        return discord_parts(markdown)

    async def signal(self) -> None:
        await self._rest.call("POST", f"/channels/{await self._place()}/typing", patience=0)

    async def post(self, index: int, text: str, *, final: bool) -> PostId:
        nonce = f"{self._question.ref.key}.{index}"
        while True:
            message = await self._create(text, nonce)
            post = _post_id(message)
            # A nonce that Discord knows returns its first message: with older text, or deleted.
            if post not in self._deleted and await self._bring_up_to_date(message, text):
                return post
            nonce = message["id"]

    async def update(self, post: PostId, text: str, *, final: bool) -> None:
        path, body = self._follow(post), {"content": text, **_QUIET}
        with tolerating(Code.THREAD_ARCHIVED):
            await self._rest.call("PATCH", path, body, patience=0)
            return
        await self._rest.call("PATCH", f"/channels/{self._channel}", {"archived": False})
        await self._rest.call("PATCH", path, body, patience=0)

    async def find(self, index: int, after: PostId | None) -> PostId | None:
        thread = self._question.thread
        since = max(int(self._question.ref.key), int(after.partition("/")[2]) if after else 0)
        if self._opens_thread and index and after:
            self._follow(after)  # the thread is this reply's own, so that is its part before
        places = [thread.key, thread.channel] if self._opens_thread else [self._channel]
        for channel in filter(None, places):
            if post := await self._first_post(channel, since):
                self._follow(post)
                return post
        return None

    async def delete(self, post: PostId) -> None:
        self._deleted.add(post)
        with tolerating(Code.UNKNOWN_MESSAGE):
            await self._rest.call("DELETE", self._follow(post))

    def ref(self, post: PostId) -> MessageRef:
        return MessageRef(*post.split("/"))

    async def close(self) -> None:
        """Do nothing: Discord's typing sign ends by itself."""

    def _follow(self, post: PostId) -> str:
        """Keep the rest of the reply beside this post, and return its path."""
        self._channel, _, message = post.partition("/")
        return f"/channels/{self._channel}/messages/{message}"

    async def _place(self) -> str:
        self._channel = self._channel or await self._open_thread()
        return self._channel

    async def _open_thread(self) -> str:
        """Return the question's thread, or its channel if Discord will not open one now."""
        asked = self._question.ref
        body = {"name": clip(" ".join(self._question.title.split()), 100) or "Question"}
        path = f"/channels/{asked.channel}/messages/{asked.key}/threads"
        try:
            await self._rest.call("POST", path, body, patience=0)
        except PlatformError as error:
            if str(error) == Code.UNKNOWN_MESSAGE:
                raise
            if isinstance(error, TransientError) and str(error) != Code.RATE_LIMITED:
                raise  # it may be open; the next try will tell
            if str(error) != Code.THREAD_EXISTS and not await self._thread_exists():
                return asked.channel
        return asked.key

    async def _thread_exists(self) -> bool:
        try:
            await self._rest.get(f"/channels/{self._question.thread.key}")
        except PermanentError:
            return False
        return True

    def _is_in_line(self, channel: str) -> bool:
        return channel == self._question.thread.channel == self._question.ref.channel

    async def _create(self, text: str, nonce: str) -> Json:
        channel = await self._place()
        body = {"content": text, "nonce": nonce, "enforce_nonce": True, **_QUIET}
        if self._is_in_line(channel):
            # Every part replies, so that it can be told from other answers around it, and so
            # that Discord refuses it once the question is deleted.
            reply = {"message_id": self._question.ref.key, "fail_if_not_exists": True}
            with tolerating(Code.REPLY_NEEDS_HISTORY):
                return await self._send(channel, body | {"message_reference": reply})
        return await self._send(channel, body)

    async def _send(self, channel: str, body: Json) -> Json:
        sent: Json = await self._rest.call(
            "POST", f"/channels/{channel}/messages", body, patience=0
        )
        return sent

    async def _bring_up_to_date(self, message: Json, text: str) -> bool:
        """Make a post read `text`. Return False if it is gone."""
        with tolerating(Code.UNKNOWN_MESSAGE):
            if message["content"].strip() != text.strip():
                await self.update(_post_id(message), text, final=False)
            return True
        return False

    async def _first_post(self, channel: str, since: int) -> PostId | None:
        bot = await self._rest.bot_id()
        replies_to = self._question.ref.key if self._is_in_line(channel) else None
        for _ in range(PAGES_SEARCHED):
            try:
                page = await self._rest.get(
                    f"/channels/{channel}/messages", after=since, limit=PAGE
                )
            except PermanentError:  # the thread was never opened
                return None
            for message in sorted(page, key=lambda each: int(each["id"])):
                since = int(message["id"])
                if message["author"]["id"] == bot and _is_answer(message, replies_to):
                    return _post_id(message)
            if len(page) < PAGE:
                break
        return None


def _post_id(message: Json) -> PostId:
    return PostId(f"{message['channel_id']}/{message['id']}")


def _is_answer(message: Json, replies_to: str | None) -> bool:
    """Tell a part of an answer from the bot's cards and files, which have no content."""
    source = message.get("message_reference", {}).get("message_id")
    return is_spoken(message) and bool(message["content"]) and source == replies_to
