"""Read Discord's message payloads, which are the same over REST and the gateway."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from discord import MessageType

from rapport_bots.discord import content
from rapport_bots.discord.channels import account_of, name_in
from rapport_bots.discord.rest import Json
from rapport_bots.markdown.writer import lines
from rapport_bots.platform.client import HistoryMessage
from rapport_bots.platform.events import Attachment, IncomingMessage, Quote
from rapport_memory.refs import MessageRef, RoomKind, ThreadRef

FORWARDED = "a forwarded message"  # Discord does not say who wrote one
_SPOKEN = (MessageType.default.value, MessageType.reply.value)
_APP_OUTPUT = (
    MessageType.chat_input_command.value,
    MessageType.context_menu_command.value,
    MessageType.auto_moderation_action.value,
)
_MARKUP = re.compile(
    r"<(?:(?P<sigil>@[!&]?|#)(?P<id>\d{1,20})|a?(?P<emoji>:\w+:)\d+"
    r"|(?P<command>/[-\w ]{1,98}):\d+|t:(?P<time>\d{1,11})(?::[a-zA-Z])?)>"
)


def ref_of(message: Json) -> MessageRef:
    return MessageRef(message["channel_id"], message["id"])


def said_at(message: Json) -> datetime:
    return datetime.fromisoformat(message["timestamp"])


def edited_at(message: Json) -> datetime | None:
    stamp = message.get("edited_timestamp")
    return datetime.fromisoformat(stamp) if stamp else None


def name_of(user: Json, member: Json | None = None) -> str:
    return str((member or {}).get("nick") or user.get("global_name") or user["username"])


def is_spoken(message: Json) -> bool:
    """Tell someone's words from a notice, such as "pinned a message"."""
    return message.get("type") in _SPOKEN


def is_app_output(message: Json) -> bool:
    """Say whether a message is an app's answer to a command, or an alert of AutoMod's."""
    return message.get("type") in _APP_OUTPUT


def is_from_bot(message: Json) -> bool:
    author = message["author"]
    return bool(
        author.get("bot") or author.get("system") or message.get("webhook_id")
    ) or is_app_output(message)


def is_from_person(message: Json) -> bool:
    return is_spoken(message) and not is_from_bot(message)


def forwarded_in(message: Json) -> list[Json]:
    """List the messages that this one forwards, which Discord calls snapshots."""
    return [snapshot["message"] for snapshot in message.get("message_snapshots", [])]


def files_in(message: Json) -> list[Json]:
    """List the attachments of a message and of those it forwards."""
    return [file for each in (message, *forwarded_in(message)) for file in each["attachments"]]


def attachment_of(file: Json, key: str, message: MessageRef | None = None) -> Attachment:
    media_type = file.get("content_type", "application/octet-stream").partition(";")[0]
    is_voice = "waveform" in file  # only a voice message's file has one
    return Attachment(file["filename"], media_type, file["size"], key, message, is_voice)


def title_of(name: str) -> Quote:
    return Quote("the thread's title", name, is_kept=True)


def attachments_of(message: Json) -> tuple[Attachment, ...]:
    """Describe the files of a quoted or earlier message."""
    return tuple(attachment_of(file, file["id"], ref_of(message)) for file in files_in(message))


def _forwarded_files(forwarded: Json, holder: Json) -> tuple[Attachment, ...]:
    return tuple(attachment_of(f, f["id"], ref_of(holder)) for f in forwarded["attachments"])


@dataclass(frozen=True)
class MessageParser:
    """Reads messages as the bot sees them in one server, or in DMs."""

    bot: str
    own_role: str | None = None  # the one Discord made for the bot, which people pick by mistake
    role_name: Callable[[str], str | None] = lambda _: None
    channel: Callable[[str], Json | None] = lambda _: None  # as the API describes it

    def incoming(
        self,
        message: Json,
        thread: ThreadRef,
        room_name: str = "",
        may_open_thread: bool = False,
        title: str = "",
    ) -> IncomingMessage | None:
        """Translate a person's message, or return None if it has nothing to read.

        That is a sticker, or any message that a missing content intent has blanked.
        """
        text, quotes, files = self.text(message), self._quotes(message), message["attachments"]
        if not (message["content"] or text or files or quotes):
            return None
        if message["id"] == thread.key and title:  # a forum post's first message
            quotes.insert(0, title_of(title))
        if source := message.get("referenced_message"):
            quotes.append(self._replied_to(source))
        return IncomingMessage(
            ref=ref_of(message),
            thread=thread,
            author=account_of(message["author"]),
            author_name=name_of(message["author"], message.get("member")),
            text=text,
            said_at=said_at(message),
            addressed=thread.room.is_direct or self._calls_bot(message),
            room_name=room_name,
            room_kind=RoomKind.DIRECT if thread.room.is_direct else None,
            may_open_thread=may_open_thread,
            roles=frozenset(message.get("member", {}).get("roles", ())),
            quotes=tuple(quote for quote in quotes if quote.text or quote.attachments),
            attachments=tuple(attachment_of(file, file["id"]) for file in files),
        )

    def history_message(self, message: Json) -> HistoryMessage | None:
        """Translate an earlier message, or return None if it has nothing to read."""
        is_bot, quotes = is_from_bot(message), self._quotes(message)
        text = lines([self.text(message), content.stickers_text(message)])
        if not (text or quotes or files_in(message) or message["content"]):
            return None
        return HistoryMessage(
            ref=ref_of(message),
            author=account_of(message["author"]),
            author_name=name_of(message["author"]),
            text=text,
            said_at=said_at(message),
            is_bot=is_bot,
            attachments=attachments_of(message),
            quotes=tuple(replace(quote, attachments=()) for quote in quotes if quote.text),
        )

    def text(self, message: Json) -> str:
        """Return a message's own words as Markdown, without the first mention of the bot.

        An app's embeds are among them. A person's are the previews of their links.
        """
        call = rf"<@!?{self.bot}>" + (rf"|<@&{self.own_role}>" if self.own_role else "")
        own = re.sub(rf"(?:{call}) ?", "", content.own_text(message), count=1)
        embeds = content.embeds_text(message) if is_from_bot(message) else ""
        return self._spell_out(lines([own, embeds]), message)

    def _quotes(self, message: Json) -> list[Quote]:
        """List what a message shows that its author did not write."""
        quotes = [
            Quote(FORWARDED, self._whole(each), _forwarded_files(each, message), is_kept=True)
            for each in forwarded_in(message)
        ]
        if not is_from_bot(message):
            previews = self._spell_out(content.embeds_text(message), message)
            quotes.append(Quote("a link's preview", previews, is_kept=True))
        return [quote for quote in quotes if quote.text or quote.attachments]

    def _replied_to(self, source: Json) -> Quote:
        is_alert = is_from_bot(source) and source["author"]["id"] != self.bot
        speaker, files = name_of(source["author"]), attachments_of(source)
        author = account_of(source["author"]) if files and not is_from_bot(source) else None
        return Quote(speaker, self._whole(source), files, is_kept=is_alert, author=author)

    def _whole(self, message: Json) -> str:
        """Return all that a quoted message shows, with what it forwards."""
        parts = (content.own_text, content.embeds_text, content.stickers_text)
        shown = self._spell_out(lines(part(message) for part in parts), message)
        return lines([shown, *map(self._whole, forwarded_in(message))])

    def _calls_bot(self, message: Json) -> bool:
        people = [user["id"] for user in message["mentions"]]
        if source := message.get("referenced_message"):
            people.append(source["author"]["id"])
        return self.bot in people or self.own_role in message["mention_roles"]

    def _spell_out(self, text: str, message: Json) -> str:
        people = {u["id"]: name_of(u, u.get("member")) for u in message.get("mentions", [])}

        def spell(found: re.Match[str]) -> str:
            if found["time"]:
                return f"{datetime.fromtimestamp(int(found['time']), UTC):%Y-%m-%d %H:%M} UTC"
            match found["sigil"]:
                case "#":
                    name = name_in(message.get("channel_id", ""), found["id"], self.channel)
                    return "#" + (name or f"channel-{found['id']}")
                case "@&":
                    return f"@{self.role_name(found['id']) or 'role'}"
                case "@" | "@!":
                    return f"@{people.get(found['id'], 'someone')}"
            return found["emoji"] or found["command"]

        return _MARKUP.sub(spell, text).strip()
