"""What a turn needs beside its question. It is stored encrypted, and only until the turn ends."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from rapport_bots.platform.events import Attachment, Quote
from rapport_memory.refs import AccountRef, MessageRef, Platform
from rapport_memory.text import clean


@dataclass(frozen=True)
class TurnPayload:
    quotes: tuple[Quote, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    reads_thread: bool = False  # the bot was called into a thread that had begun without it
    command: str | None = None  # what follows "memory", if the message is a command
    edited_at: float | None = None  # a timestamp, if the message was first heard of as edited
    if_alone: bool = False  # it wants an answer only if the thread proves to have no other writer
    # The rest is for turns that no platform message began.
    due_at: float | None = None  # a timestamp. They all have one, until they are called off.
    notice: str | None = None  # Markdown to post, with no model call
    heading: str = ""  # Markdown above the answer, which is not stored
    pings: bool = False  # the turn's account, and nobody else
    confirms: int | None = None  # the question whose turn made the change that this notice states
    change: str = ""  # that change, for the model if the turn starts again. It quotes nobody.

    def dump(self) -> str:
        """Write it as JSON, or as nothing if it is empty. Turns outlive an upgrade in this form."""
        return "" if self == TurnPayload() else clean(json.dumps(asdict(self), ensure_ascii=False))

    @classmethod
    def load(cls, stored: str) -> Self:
        if not stored:
            return cls()
        fields = json.loads(stored)
        quotes = tuple(map(_quote, fields["quotes"]))
        return cls(**fields | {"quotes": quotes, "attachments": _files(fields)})


def _quote(fields: dict[str, Any]) -> Quote:
    if author := fields.get("author"):
        fields["author"] = AccountRef(**author | {"platform": Platform(author["platform"])})
    fields["attachments"] = _files(fields)
    return Quote(**fields)


def _files(holder: dict[str, Any]) -> tuple[Attachment, ...]:
    return tuple(map(_file, holder.get("attachments", ())))


def _file(fields: dict[str, Any]) -> Attachment:
    message = fields.pop("message", None)
    return Attachment(**fields, message=message and MessageRef(**message))
