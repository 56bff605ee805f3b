"""Post a reply or notice on Slack."""

import time
from contextlib import suppress

from rapport_bots.markdown.splitter import with_mention
from rapport_bots.platform.client import NoticeTarget, PostId, ReplyTarget
from rapport_bots.platform.errors import PermanentError, TransientError, suppress_codes
from rapport_bots.slack.api import NO_UNFURLS, RATE_LIMITED, Json, SlackApi, paginate
from rapport_bots.slack.directory import SlackDirectory
from rapport_bots.slack.markdown import plain_parts, slack_parts
from rapport_memory.refs import MessageRef

TAG = "rapport_reply"
NOTICE = "notice:"  # begins what a notice's tag has in place of a question
STATUS = "is thinking…"
STATUS_SECONDS = 60  # Slack drops a status after two minutes
TYPING_REACTION = "eyes"
# A workspace may append 100 times a minute, and edit 50 times.
STREAM_PACE, EDIT_PACE = 0.8, 1.5


class SlackRenderer:
    """Streams a reply in a thread natively. Anywhere else it posts a message and edits it.

    Each post is tagged, in its metadata, with its question or notice and its part, for `find`.
    """

    def __init__(
        self, api: SlackApi, directory: SlackDirectory, target: ReplyTarget | NoticeTarget
    ) -> None:
        self._api, self._directory = api, directory
        self._channel, self._root = target.thread.channel, target.thread.key
        self._question = target if isinstance(target, ReplyTarget) else None
        if isinstance(target, ReplyTarget):
            self._key = self._oldest = target.ref.key  # a message's `ts` is its time too
        else:
            self._key, self._oldest = NOTICE + target.key, f"{target.earliest.timestamp():.6f}"
        pinged = target.pings if isinstance(target, NoticeTarget) else None
        self._mention = f"<@{pinged.user}>" if pinged else ""
        self._indexes: dict[PostId, int] = {}
        self._streams: dict[PostId, str] = {}  # what each open stream is known to read
        self._signalled_at: float | None = None
        self._needs_clearing = self._is_plain = False

    @property
    def pace(self) -> float:
        is_streaming = self._streams or (self._question and self._root and not self._indexes)
        return STREAM_PACE if is_streaming else EDIT_PACE

    def parts(self, markdown: str) -> list[str]:
        return with_mention(self._mention, markdown, plain_parts if self._is_plain else slack_parts)

    def use_plain_text(self) -> bool:
        self._is_plain = True
        self._streams.clear()  # they take only Markdown, so they are stopped and edited
        return True

    async def signal(self) -> None:
        if self._signalled_at is None or time.monotonic() - self._signalled_at > STATUS_SECONDS:
            self._needs_clearing = True
            await self._set_typing(True)
            self._signalled_at = time.monotonic()

    async def close(self) -> None:
        if self._needs_clearing:
            await self._set_typing(False)
            self._needs_clearing, self._signalled_at = False, None

    async def post(self, index: int, text: str, *, final: bool) -> PostId:
        post = None if final or self._is_plain or not self._root else await self._start_stream(text)
        post = post or await self._post_message(index, text)
        self._indexes[post] = index
        return post

    async def update(self, post: PostId, text: str, *, final: bool) -> None:
        if not await self._extend_stream(post, text, final=final):
            await self._rewrite(post, text)

    async def find(self, index: int, after: PostId | None) -> PostId | None:
        me = await self._directory.identity()
        oldest = max(after or "", self._oldest)
        span: Json = {"channel": self._channel, "oldest": oldest, "include_all_metadata": True}
        if self._root:
            messages = paginate(self._api.conversations_replies, "messages", ts=self._root, **span)
        else:
            messages = paginate(self._api.conversations_history, "messages", **span)
        with suppress_codes("thread_not_found"):
            own = [m async for m in messages if m.get("bot_id") == me.bot and m["ts"] > oldest]
            if found := [message["ts"] for message in own if self._may_be_part(index, message)]:
                post = PostId(min(found))
                self._indexes[post] = index
                return post
        return None

    async def delete(self, post: PostId) -> None:
        self._streams.pop(post, None)
        with suppress_codes("message_not_found"):
            await self._api.chat_delete(channel=self._channel, ts=post)

    def ref(self, post: PostId) -> MessageRef:
        return MessageRef(self._channel, post)

    async def _set_typing(self, shown: bool) -> None:
        """Set the thread's status or, where Slack has none, react to the question."""
        if self._root:
            with suppress(PermanentError):
                await self._api.assistant_threads_setStatus(
                    channel_id=self._channel, thread_ts=self._root, status=STATUS if shown else ""
                )
                return
        if self._question and self._question.ref.channel == self._channel:
            react = self._api.reactions_add if shown else self._api.reactions_remove
            with suppress(PermanentError):  # no reply should fail for want of a sign
                await react(
                    channel=self._channel, timestamp=self._question.ref.key, name=TYPING_REACTION
                )

    async def _start_stream(self, text: str) -> PostId | None:
        if not self._question:  # Slack streams only to a named recipient
            return None
        asker = self._question.asker
        home = (await self._directory.person(asker.user)).home
        try:
            stream = await self._api.chat_startStream(
                channel=self._channel,
                thread_ts=self._root,
                markdown_text=text,
                recipient_user_id=asker.user,
                recipient_team_id=home or asker.tenant,
            )
        except PermanentError as refusal:
            if str(refusal) in ("invalid_thread_ts", "thread_not_found"):
                raise
            return None
        self._streams[stream["ts"]] = text
        return PostId(stream["ts"])

    async def _post_message(self, index: int, text: str) -> PostId:
        posted = await self._api.chat_postMessage(
            channel=self._channel,
            thread_ts=self._root or None,
            metadata=self._tag(index),
            **self._content(text),
        )
        post = PostId(posted["ts"])
        if self._root and not posted["message"].get("thread_ts"):
            # The root was deleted, so Slack put the reply in the channel itself.
            await self.delete(post)
            raise PermanentError("thread_not_found")
        return post

    async def _extend_stream(self, post: PostId, text: str, *, final: bool) -> bool:
        """Append what is new, if the stream is open and known to hold the text's beginning."""
        # Forgotten until Slack confirms: appending again after a lost response would double text.
        sent = self._streams.pop(post, None)
        if sent is None or not text.startswith(sent):
            return False
        new: Json = {
            "channel": self._channel,
            "ts": post,
            "markdown_text": text[len(sent) :] or None,
        }
        try:
            if final:
                await self._api.chat_stopStream(metadata=self._tag(self._indexes[post]), **new)
            elif text != sent:
                await self._api.chat_appendStream(**new)
        except PermanentError:  # Slack ends a stream after a few minutes
            return False
        except TransientError as error:
            if str(error) == RATE_LIMITED:
                self._streams[post] = sent
            raise
        if not final:
            self._streams[post] = text
        return True

    async def _rewrite(self, post: PostId, text: str) -> None:
        target: Json = {"channel": self._channel, "ts": post}
        target["metadata"] = self._tag(self._indexes.get(post))
        with suppress_codes("streaming_state_conflict"):
            await self._api.chat_update(**target, **self._content(text))
            return
        with suppress_codes("message_not_in_streaming_state", "stopped_by_user"):
            await self._api.chat_stopStream(**target)
        await self._api.chat_update(**target, **self._content(text))

    def _content(self, text: str) -> Json:
        if self._is_plain:  # no blocks, so that an edit removes those made of earlier Markdown
            return {"text": text, "blocks": [], "mrkdwn": False, "parse": "none", **NO_UNFURLS}
        return {"markdown_text": text, **NO_UNFURLS}

    def _tag(self, index: int | None) -> Json:
        """Name a post's question or notice. Members can read this, so it holds ids only."""
        part = {} if index is None else {"part": index}
        return {"event_type": TAG, "event_payload": {"question": self._key, **part}}

    def _may_be_part(self, index: int, message: Json) -> bool:
        """A stream gets its tag only when it stops, so accept a post whose tag is missing."""
        tag = (message.get("metadata") or {}).get("event_payload") or {}
        if not (tag or self._question):  # a notice is never streamed, so it always has a tag
            return False
        wanted = self._tag(index)["event_payload"]
        return not message.get("files") and all(tag.get(k, v) == v for k, v in wanted.items())


def is_answer(message: Json) -> bool:
    """Say whether one of the bot's messages is tagged as the reply to a question."""
    tag = message.get("metadata") or {}
    question = (tag.get("event_payload") or {}).get("question", "")
    return tag.get("event_type") == TAG and not question.startswith(NOTICE)
