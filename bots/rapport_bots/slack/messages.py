"""Translate Slack's message objects into `IncomingMessage` and `HistoryMessage`."""

from contextlib import suppress
from datetime import UTC, datetime

from rapport_bots.platform.client import HistoryMessage
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import Attachment, IncomingMessage, Quote
from rapport_bots.slack.api import Json
from rapport_bots.slack.directory import SYSTEM_USERS, SlackDirectory
from rapport_bots.slack.mrkdwn import plain_text, without_mention
from rapport_memory.refs import MessageRef, RoomKind, RoomRef, ThreadRef

# Any other subtype is a notice, such as a join or a new topic.
SPOKEN_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
KINDS = {
    "channel": RoomKind.OPEN,
    "group": RoomKind.CLOSED,
    "mpim": RoomKind.CLOSED,
    "im": RoomKind.DIRECT,
    "app_home": RoomKind.DIRECT,
}


def is_spoken(message: Json) -> bool:
    """Tell the words of an account, a person's or a bot's, from a notice."""
    return message.get("subtype") in SPOKEN_SUBTYPES and "user" in message


async def is_from_person(message: Json, directory: SlackDirectory) -> bool:
    """Say whether a person wrote a message, also through an app, which gives it a `bot_id`.

    That looks just like a bot's message, so raise `TransientError` if Slack cannot say which.
    """
    user = message.get("user", "")
    if not is_spoken(message) or user in (*SYSTEM_USERS, (await directory.identity()).user):
        return False
    if not message.get("bot_id"):
        return True
    if not message.get("username"):  # else the app speaks under a name of its own
        with suppress(PermanentError):
            return not (directory.people.get(user) or await directory.fetch_person(user)).is_bot
    return False


async def text_of(message: Json, directory: SlackDirectory) -> tuple[str, bool]:
    """Return a message's plain text, and whether it mentions the bot."""
    me = await directory.identity()
    text, calls_bot = without_mention(message.get("text") or "", me.user)
    return await plain_text(text, directory), calls_bot


async def incoming(
    event: Json, directory: SlackDirectory, *, is_shared: bool
) -> IncomingMessage | None:
    """Translate a `message` or `app_mention` event, unless a bot wrote it."""
    if not await is_from_person(event, directory):
        return None
    if (person := await directory.person(event["user"])).is_bot:
        return None
    me = await directory.identity()
    author, channel = me.account(event["user"]), event["channel"]
    kind = KINDS.get(event.get("channel_type", ""))
    # An `app_mention` names no type, and may come from a DM.
    if not kind and (await directory.channel_label(channel)).get("is_im", channel[0] == "D"):
        kind = RoomKind.DIRECT
    is_direct = kind is RoomKind.DIRECT
    if not is_direct and (is_shared or person.is_outsider):
        kind = RoomKind.EXTERNAL
    room = RoomRef.direct(author) if is_direct else RoomRef(me.space, channel)
    root = event.get("thread_ts") or event["ts"]
    text, calls_bot = await text_of(event, directory)
    return IncomingMessage(
        ref=MessageRef(channel, event["ts"]),
        thread=ThreadRef(room, channel, "" if root == event["ts"] else root),
        author=author,
        author_name=person.name,
        text=text,
        said_at=_time(event),
        edited_at=_time(event["edited"]) if "edited" in event else None,
        addressed=is_direct or calls_bot,
        room_name="" if is_direct else (await directory.channel_label(channel)).get("name", ""),
        room_kind=kind,
        time_zone=person.time_zone,
        quotes=tuple([await _quote(share, directory) for share in _shared_messages(event)]),
        attachments=attachments_of(event),
    )


async def history_message(message: Json, channel: str, directory: SlackDirectory) -> HistoryMessage:
    """Translate a message of a thread's history. An alert's words are often in attachments."""
    me = await directory.identity()
    author = message.get("user") or message["bot_id"]
    is_bot = not await is_from_person(message, directory)
    name = message.get("username") or (message.get("bot_profile") or {}).get("name")
    text, _ = await text_of(message, directory)
    if is_bot:
        notes = (a.get("text") or a.get("fallback") or "" for a in message.get("attachments", ()))
        text = "\n".join([text, await plain_text("\n".join(notes), directory)]).strip()
    return HistoryMessage(
        ref=MessageRef(channel, message["ts"]),
        author=me.account(author),
        author_name=name or (await directory.person(author)).name,
        text=text,
        said_at=_time(message),
        is_bot=is_bot,
        attachments=attachments_of(message, MessageRef(channel, message["ts"])),
    )


def _time(message: Json) -> datetime:
    return datetime.fromtimestamp(float(message["ts"]), UTC)


def _shared_messages(message: Json) -> list[Json]:
    """Pick the forwarded and linked messages from among link previews."""
    attachments = message.get("attachments", ())
    return [
        a
        for a in attachments
        if (a.get("text") or a.get("files")) and (a.get("is_share") or a.get("is_msg_unfurl"))
    ]


async def _quote(share: Json, directory: SlackDirectory) -> Quote:
    speaker = share.get("author_name") or share.get("author_subname") or "someone"
    ref = (
        MessageRef(share["channel_id"], share["ts"])
        if {"channel_id", "ts"} <= share.keys()
        else None
    )
    return Quote(
        speaker, await plain_text(share.get("text") or "", directory), attachments_of(share, ref)
    )


def attachments_of(message: Json, ref: MessageRef | None = None) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(
            file.get("name") or "file",
            file.get("mimetype") or "application/octet-stream",
            file.get("size", 0),
            file["id"],
            ref,
        )
        for file in message.get("files", ())
        if file.get("mode") != "tombstone"  # a deleted file stays in Slack's list
    )
