"""Translate Slack's message objects into `IncomingMessage` and `HistoryMessage`."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from rapport_bots.markdown.writer import lines
from rapport_bots.platform.client import HistoryMessage
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import Attachment, IncomingMessage, Quote
from rapport_bots.slack import content, voice
from rapport_bots.slack.api import Json
from rapport_bots.slack.directory import SYSTEM_USERS, Names, SlackDirectory
from rapport_bots.slack.mrkdwn import TOKEN, plain_text, without_mention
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
            return not (await directory.find_person(user)).is_bot
    return False


def was_said(message: Json) -> bool:
    """Tell a person's or an app's message from a notice."""
    return is_spoken(message) or bool(message.get("bot_id"))


async def text_of(message: Json, directory: Names) -> tuple[str, bool]:
    """Return its author's own part of a message as Markdown, and whether it mentions the bot."""
    me = await directory.identity()
    # Only the notification's text has the names of user groups.
    groups = {m[1]: m[0] for m in TOKEN.finditer(message.get("text") or "") if m[1][0] == "!"}
    text = TOKEN.sub(lambda token: groups.get(token[1], token[0]), content.own_text(message))
    text, calls_bot = without_mention(text, me.user)
    calls_bot = calls_bot or without_mention(message.get("text") or "", me.user)[1]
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
        said_at=time_of(event["ts"]),
        edited_at=time_of(event["edited"]["ts"]) if "edited" in event else None,
        addressed=is_direct or calls_bot,
        room_name="" if is_direct else (await directory.channel_label(channel)).get("name", ""),
        room_kind=kind,
        time_zone=person.time_zone,
        quotes=await _quotes(event.get("attachments") or (), directory) + _others_clips(event),
        attachments=attachments_of(_own_files(event)),
    )


async def history_message(message: Json, channel: str, directory: SlackDirectory) -> HistoryMessage:
    """Translate a message of a thread's history. An app's attachments are its own words."""
    me = await directory.identity()
    author = message.get("user") or message["bot_id"]
    is_bot = not await is_from_person(message, directory)
    name = message.get("username") or (message.get("bot_profile") or {}).get("name")
    text, _ = await text_of(message, directory)
    attached = message.get("attachments") or ()
    if is_bot:
        cards = [a for a in attached if not (content.is_share(a) or content.is_table(a))]
        shown = await plain_text("\n\n".join(map(content.attachment_text, cards)), directory)
        text, attached = lines([text, shown]), list(filter(content.is_share, attached))
    return HistoryMessage(
        ref=MessageRef(channel, message["ts"]),
        author=me.account(author),
        author_name=name or (await directory.person(author)).name,
        text=text,
        said_at=time_of(message["ts"]),
        is_bot=is_bot,
        attachments=attachments_of(message, MessageRef(channel, message["ts"])),
        quotes=await _quotes(attached, directory) + _spoken(message),
    )


def time_of(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)


def ts_of(moment: datetime) -> str:
    """Write a time as a `ts` of full width, so that it compares with others as text."""
    return f"{max(moment.timestamp(), 0):017.6f}"


async def _quotes(attached: Iterable[Json], directory: SlackDirectory) -> tuple[Quote, ...]:
    quotes = [await _quote(each, directory) for each in attached if not content.is_table(each)]
    return tuple(quote for quote in quotes if quote.text or quote.attachments)


async def _quote(attached: Json, directory: SlackDirectory) -> Quote:
    speaker, ref = "a link's preview" if content.is_preview(attached) else "an attachment", None
    if content.is_share(attached):
        speaker = attached.get("author_name") or attached.get("author_subname") or "someone"
        if "channel_id" in attached and "ts" in attached:
            ref = MessageRef(attached["channel_id"], attached["ts"])
    text = await plain_text(content.attachment_text(attached), directory)
    return Quote(speaker, text, attachments_of(attached, ref), is_kept=True)


def _spoken(message: Json) -> tuple[Quote, ...]:
    """Quote as much of an earlier message's voice clips as Slack lists with it."""
    return tuple(
        Quote("a voice message", text, is_kept=True, clip=file["id"])
        for file in message.get("files", ())
        if (text := voice.preview(file))
    )


def own_clips(message: Json) -> list[Attachment]:
    return [file for file in attachments_of(_own_files(message)) if file.is_voice]


def _is_others_clip(file: Json, message: Json) -> bool:
    return voice.is_clip(file) and file.get("user") not in (None, message.get("user"))


def _own_files(message: Json) -> Json:
    return {"files": [f for f in message.get("files", ()) if not _is_others_clip(f, message)]}


def _others_clips(message: Json) -> tuple[Quote, ...]:
    """A clip that someone else recorded does not become the words of whoever shares it."""
    clips = {"files": [f for f in message.get("files", ()) if _is_others_clip(f, message)]}
    return tuple(Quote("someone", "", (clip,), is_kept=True) for clip in attachments_of(clips))


def attachments_of(message: Json, ref: MessageRef | None = None) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(
            file.get("name") or "file",
            file.get("mimetype") or "application/octet-stream",
            file.get("size", 0),
            file["id"],
            ref,
            voice.is_clip(file),
        )
        for file in message.get("files", ())
        if file.get("mode") != "tombstone"  # a deleted file stays in Slack's list
    )
