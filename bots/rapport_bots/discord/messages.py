"""Read Discord's message payloads, which are the same over REST and the gateway."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from discord import MessageType

from rapport_bots.discord.channels import account_of
from rapport_bots.discord.rest import Json
from rapport_bots.platform.events import Attachment, IncomingMessage, Quote
from rapport_memory.refs import MessageRef, RoomKind, ThreadRef

FORWARDED = "a forwarded message"  # Discord does not say who wrote one
_SPOKEN = (MessageType.default.value, MessageType.reply.value)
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


def is_from_bot(message: Json) -> bool:
    author = message["author"]
    return bool(author.get("bot") or author.get("system") or message.get("webhook_id"))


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
    return Attachment(file["filename"], media_type, file["size"], key, message)


def attachments_of(message: Json) -> tuple[Attachment, ...]:
    """Describe the files of a quoted or earlier message."""
    return tuple(attachment_of(file, file["id"], ref_of(message)) for file in files_in(message))


@dataclass(frozen=True)
class MessageParser:
    """Reads messages as the bot sees them in one server, or in DMs."""

    bot: str
    own_role: str | None = None  # the one Discord made for the bot, which people pick by mistake
    look_up: Callable[[str], str | None] = lambda _: None  # a role's or a channel's name

    def incoming(
        self, message: Json, thread: ThreadRef, room_name: str = "", may_open_thread: bool = False
    ) -> IncomingMessage | None:
        """Translate a person's message, or return None if it has nothing to read.

        That is a sticker, or any message that a missing content intent has blanked.
        """
        files, forwards = files_in(message), forwarded_in(message)
        if not (message["content"] or files or any(map(self.context, forwards))):
            return None
        quotes = [Quote(FORWARDED, self.context(each)) for each in forwards]
        if source := message.get("referenced_message"):
            quotes.append(
                Quote(name_of(source["author"]), self.context(source), attachments_of(source))
            )
        return IncomingMessage(
            ref=ref_of(message),
            thread=thread,
            author=account_of(message["author"]),
            author_name=name_of(message["author"], message.get("member")),
            text=self.text(message),
            said_at=said_at(message),
            addressed=thread.room.is_direct or self._calls_bot(message),
            room_name=room_name,
            room_kind=RoomKind.DIRECT if thread.room.is_direct else None,
            may_open_thread=may_open_thread,
            roles=frozenset(message.get("member", {}).get("roles", ())),
            quotes=tuple(quote for quote in quotes if quote.text or quote.attachments),
            attachments=tuple(attachment_of(file, file["id"]) for file in files),
        )

    def text(self, message: Json) -> str:
        """Return a message's own words, without the first mention of the bot."""
        call = rf"<@!?{self.bot}>" + (rf"|<@&{self.own_role}>" if self.own_role else "")
        return self._spell_out(re.sub(rf"(?:{call}) ?", "", message["content"], count=1), message)

    def context(self, message: Json) -> str:
        """Return all that a message shows: its words, a bot's embeds, and what it forwards."""
        embeds = [each for each in message.get("embeds", []) if each.get("type") == "rich"]
        lines = [message["content"]]
        lines += [each.get(part, "") for each in embeds for part in ("title", "description")]
        lines += map(self.context, forwarded_in(message))
        return self._spell_out("\n".join(filter(None, lines)), message)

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
                    return f"#{self.look_up(found['id']) or 'channel'}"
                case "@&":
                    return f"@{self.look_up(found['id']) or 'role'}"
                case "@" | "@!":
                    return f"@{people.get(found['id'], 'someone')}"
            return found["emoji"] or found["command"]

        return _MARKUP.sub(spell, text).strip()
