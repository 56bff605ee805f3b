"""Post a reply or notice on Slack."""

from rapport_bots.markdown.splitter import with_mention
from rapport_bots.platform.client import NoticeTarget, PostId, ReplyTarget
from rapport_bots.platform.errors import (
    PermanentError,
    StreamStopped,
    TransientError,
    suppress_codes,
)
from rapport_bots.platform.footer import NO_FOOTER, Footer
from rapport_bots.slack.api import NO_UNFURLS, RATE_LIMITED, Json, SlackApi, paginate
from rapport_bots.slack.blocks import footer_blocks
from rapport_bots.slack.directory import SlackDirectory
from rapport_bots.slack.markdown import plain_parts, slack_parts
from rapport_bots.slack.mrkdwn import escape
from rapport_bots.slack.status import SlackStatus
from rapport_memory.refs import MessageRef

TAG = "rapport_reply"
NOTICE = "notice:"  # begins what a notice's tag has in place of a question
STOPPED_BY_USER = "stopped_by_user"
SUMMARY_CHARACTERS = 300  # for notifications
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
        self._not_streaming: set[PostId] = set()
        self._is_plain = False
        asked = self._question.ref if self._question else None
        self._status = SlackStatus(api, directory, target.thread, asked)

    @property
    def pace(self) -> float:
        is_streaming = self._streams or (self._question and self._root and not self._indexes)
        return STREAM_PACE if is_streaming else EDIT_PACE

    @property
    def has_status_line(self) -> bool:
        return self._status.has_line

    def parts(self, markdown: str) -> list[str]:
        return with_mention(self._mention, markdown, plain_parts if self._is_plain else slack_parts)

    def use_plain_text(self) -> bool:
        self._is_plain = True
        self._streams.clear()  # they take only Markdown, so they are stopped and edited
        return True

    async def signal(self) -> None:
        await self._status.show("Thinking")

    async def set_status(self, status: str) -> None:
        await self._status.show(status)

    async def close(self) -> None:
        await self._status.clear()

    async def post(
        self, index: int, text: str, *, final: bool, footer: Footer = NO_FOOTER
    ) -> PostId:
        may_stream = text and self._root and not (final or self._is_plain)
        post = await self._start_stream(text) if may_stream else None
        post = post or await self._post_message(index, text, footer)
        self._indexes[post] = index
        self._status.note_post()
        return post

    async def update(
        self, post: PostId, text: str, *, final: bool, footer: Footer = NO_FOOTER
    ) -> None:
        if post not in self._indexes:  # the worker that posted it may have left its signs
            self._status.needs_clearing = True
        if not await self._extend_stream(post, text, footer, final=final):
            await self._rewrite(post, text, footer)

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
                self._indexes[post], self._status.needs_clearing = index, True
                return post
        return None

    async def delete(self, post: PostId) -> None:
        self._streams.pop(post, None)
        with suppress_codes("message_not_found"):
            await self._api.chat_delete(channel=self._channel, ts=post)

    def ref(self, post: PostId) -> MessageRef:
        return MessageRef(self._channel, post)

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

    async def _post_message(self, index: int, text: str, footer: Footer) -> PostId:
        posted = await self._api.chat_postMessage(
            channel=self._channel,
            thread_ts=self._root or None,
            metadata=self._tag(index),
            **self._content(text, footer),
        )
        self._not_streaming.add(post := PostId(posted["ts"]))
        if self._root and not posted["message"].get("thread_ts"):
            # The root was deleted, so Slack put the reply in the channel itself.
            await self.delete(post)
            raise PermanentError("thread_not_found")
        return post

    async def _extend_stream(self, post: PostId, text: str, footer: Footer, *, final: bool) -> bool:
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
                new["blocks"] = footer_blocks(footer, self._root) or None
                await self._api.chat_stopStream(metadata=self._tag(self._indexes[post]), **new)
                self._not_streaming.add(post)
            elif text != sent:
                await self._api.chat_appendStream(**new)
        except PermanentError as refusal:  # Slack also ends a stream after a few minutes
            self._raise_if_stopped(post, refusal)
            return False
        except TransientError as error:
            if str(error) == RATE_LIMITED:
                self._streams[post] = sent
            raise
        if not final:
            self._streams[post] = text
        return True

    async def _rewrite(self, post: PostId, text: str, footer: Footer) -> None:
        target: Json = {"channel": self._channel, "ts": post}
        target["metadata"] = self._tag(self._indexes.get(post))
        if self._question and self._root and post not in self._not_streaming:
            # An edit would be refused by an open stream, and would undo a stop without a word.
            try:
                await self._api.chat_stopStream(**target)
            except PermanentError as refusal:
                self._raise_if_stopped(post, refusal)
            self._not_streaming.add(post)
        await self._api.chat_update(**target, **self._content(text, footer, is_edit=True))

    def _raise_if_stopped(self, post: PostId, refusal: PermanentError) -> None:
        if str(refusal) == STOPPED_BY_USER:
            self._not_streaming.add(post)
            raise StreamStopped(STOPPED_BY_USER)

    def _content(self, text: str, footer: Footer, *, is_edit: bool = False) -> Json:
        if self._is_plain:  # no blocks, so that an edit removes those made of earlier Markdown
            return {"text": text, "blocks": [], "mrkdwn": False, "parse": "none", **NO_UNFURLS}
        if footer == NO_FOOTER and not is_edit:
            return {"markdown_text": text, **NO_UNFURLS}
        # `markdown_text` excludes blocks, and only new blocks surely replace an earlier footer.
        body = [{"type": "markdown", "text": text}] if text else []
        summary = escape(text[:SUMMARY_CHARACTERS] or f"{footer.status}…")
        blocks = body + footer_blocks(footer, self._root)
        return {"text": summary, "blocks": blocks, "parse": "none", **NO_UNFURLS}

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
