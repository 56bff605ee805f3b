"""Translate Slack's events into calls on an `EventSink`, each channel's in order of arrival."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from weakref import WeakValueDictionary

from rapport_bots.catch_up import CatchUp
from rapport_bots.markdown.writer import lines
from rapport_bots.platform.backlog import ConversationRef
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import EventSink, IncomingMessage
from rapport_bots.slack import messages, voice
from rapport_bots.slack.api import Json, SlackApi
from rapport_bots.slack.content import own_text
from rapport_bots.slack.directory import SlackDirectory
from rapport_bots.slack.files import with_file_info
from rapport_memory.refs import MessageRef, RoomRef, SpaceRef, ThreadRef

RETRY_PAUSES = (0.2, 1.0)


class EventTranslator:
    def __init__(
        self, api: SlackApi, directory: SlackDirectory, events: EventSink, catch_up: CatchUp
    ) -> None:
        self._api, self._directory, self._events = api, directory, events
        self._catch_up = catch_up
        self._channel_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def report(self, payload: Json) -> None:
        """Return once the event's effect is stored."""
        event = payload["event"]
        channel = event.get("channel") or event.get("old_channel_id") or ""
        # A lock is fair, and nothing before this waits, so events keep their order.
        async with (
            self._channel_locks.setdefault(str(channel), asyncio.Lock()),
            self._in_order(event),
        ):
            for pause in RETRY_PAUSES:
                # Slack would retry too, but by then later messages would have gone ahead.
                with suppress(Exception):
                    return await self._report(payload)
                await asyncio.sleep(pause)
            return await self._report(payload)

    def _in_order(self, event: Json) -> AbstractAsyncContextManager[None]:
        """Put a message or its edit behind what its conversation missed."""
        message = event.get("message", event)
        if event["type"] not in ("message", "app_mention") or not messages.is_spoken(message):
            return nullcontext()
        if self._directory.me and message["user"] == self._directory.me.user:
            return nullcontext()
        ref, root = MessageRef(event["channel"], message["ts"]), message.get("thread_ts", "")
        conversation = ConversationRef(ref.channel, "" if root == ref.key else root)
        return self._catch_up.live(conversation, ref if message is event else None)

    async def _report(self, payload: Json) -> None:
        me, event = await self._directory.identity(), payload["event"]
        match event:
            case {"subtype": "message_deleted", "deleted_ts": key} | {
                "subtype": "message_changed",
                "message": {"subtype": "tombstone", "ts": key},
            }:
                await self._events.deleted([MessageRef(event["channel"], key)])
            case {"subtype": "message_changed"}:
                await self._edited(event, is_shared=bool(payload.get("is_ext_shared_channel")))
            case (
                {"subtype": "channel_convert_to_private" | "channel_convert_to_public"}
                | {"type": "member_joined_channel" | "member_left_channel"}
                | {"type": "channel_shared" | "channel_unshared"}
            ):
                await self._events.readers_changed(RoomRef(me.space, event["channel"]))
            case {"type": "message" | "app_mention"}:
                await self._received(event, is_shared=bool(payload.get("is_ext_shared_channel")))
            case {"type": "agent_session_stopped", "channel": channel, "user": user}:
                thread = ThreadRef(RoomRef(me.space, channel), channel, event.get("thread_ts", ""))
                await self._events.interrupted(me.account(user), thread)
            case {"type": "file_deleted", "file_id": key}:
                await self._events.file_deleted(key)
            case {"type": "channel_deleted" | "group_deleted"}:
                await self._events.channel_deleted(me.space, event["channel"])
            case {"type": "channel_id_changed", "old_channel_id": old, "new_channel_id": new}:
                await self._events.channel_moved(me.space, old, new)
                await self._events.readers_changed(RoomRef(me.space, new))
            case {"type": "user_change"}:
                await self._user_changed(event["user"], me.space)
            case {"type": "app_uninstalled"}:
                await self._events.left(me.space)
            case {"type": "tokens_revoked"} if me.user in event["tokens"].get("bot", ()):
                await self._events.left(me.space)

    async def _received(self, event: Json, *, is_shared: bool) -> None:
        if message := await translate(event, self._api, self._directory, is_shared=is_shared):
            await self._events.received(message)

    async def _edited(self, event: Json, *, is_shared: bool) -> None:
        message, before = event["message"], event.get("previous_message") or {}
        ref = MessageRef(event["channel"], message["ts"])
        if message.get("files") or before.get("files"):
            await self._events.files_changed(ref, messages.attachments_of(message))
        # A link preview or a new reply also changes a message, though not its text.
        is_changed = _said(message) != _said(before)
        if is_changed and await messages.is_from_person(message, self._directory):
            text, calls_bot = await messages.text_of(message, self._directory)
            await self._events.edited(ref, await with_transcripts(text, message, self._api))
            if calls_bot:  # Slack does not promise a new `app_mention`
                where = {key: event[key] for key in ("channel", "channel_type") if key in event}
                await self._received(message | where, is_shared=is_shared)

    async def _user_changed(self, user: Json, space: SpaceRef) -> None:
        before = self._directory.people.get(user["id"])
        person = await self._directory.update_person(user)
        if person.is_bot:
            return
        account = (await self._directory.identity()).account(user["id"])
        await (self._events.returned if person.is_active else self._events.left)(account)
        if person.is_outsider or (before and before.is_outsider):
            # A guest's new status is such an event too, and a large space takes long to look up.
            is_guest = person.is_outsider and person.is_active
            keys = await self._directory.channels_of(user["id"]) if is_guest else None
            among = None if keys is None else [RoomRef(space, key) for key in keys]
            await self._events.membership_changed(space, account, among)


async def translate(
    event: Json, api: SlackApi, directory: SlackDirectory, *, is_shared: bool
) -> IncomingMessage | None:
    """Translate a person's message, first looking up what its event leaves out."""
    return await messages.incoming(await with_file_info(api, event), directory, is_shared=is_shared)


async def with_transcripts(text: str, message: Json, api: SlackApi) -> str:
    """Complete an edited message's text: its voice clips' words stay when its caption changes."""
    for clip in messages.own_clips(message):
        with suppress(PermanentError):
            text = lines([text, await voice.transcript(api, clip.key, patience=0)])
    return text


def _said(message: Json) -> tuple[str, list[str]]:
    """Pick what a message's text is made from, without looking up names, which may change."""
    return own_text(message), [clip.key for clip in messages.own_clips(message)]
