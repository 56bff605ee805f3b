"""Tell what a file, a folder or a ZIP holds, by its content."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from typing import Any

from rapport_memory.errors import RapportError
from rapport_memory.transfer import files, json_stream
from rapport_memory.transfer.files import Member, Source
from rapport_memory.transfer.json_stream import BadLine
from rapport_memory.transfer.results import Unread

KNOWN = (
    "Rapport reads the exports of Slack, DiscordChatExporter (JSON), ChatGPT, Claude and Rapport, "
    'and messages as JSON with "id", "thread", "author", "time" and "text"'
)
SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
SLACK_LISTS = ("channels.json", "groups.json", "dms.json", "mpims.json")
VALUES_SEEN = 50  # an export's first entries may be odd ones

_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")  # large exports come in numbered parts
_JSON = (".json", ".jsonl", ".ndjson")
_MESSAGE_FIELDS = {"id", "thread", "author", "time", "text"}


class Format(Enum):
    RAPPORT = auto()
    MESSAGES = auto()
    CONVERSATIONS = auto()  # with ChatGPT or Claude
    SLACK = auto()
    DISCORD = auto()


@dataclass(frozen=True)
class Contents:
    """The files that make up an export, and the JSON files beside them that are no part of it."""

    format: Format
    members: Sequence[Member]
    unread: Sequence[Unread] = ()


@contextmanager
def opened(source: Source, max_bytes: int) -> Iterator[Contents]:
    """Find the outermost export in a source. Raise `RapportError` if there is none."""
    with ExitStack() as stack:
        with files.explain_file_errors():
            contents = _outermost(files.layers(source, stack), max_bytes)
        yield contents


def discord_header(member: Member) -> dict[str, Any] | None:
    """Read what a file of DiscordChatExporter says beside its messages, if it is one."""
    header: dict[str, Any] = {}
    with member.text() as text, suppress(BadLine):
        for name, value in json_stream.fields(text, streamed="messages"):
            header[name] = value
            match header:
                case {"guild": dict(), "channel": dict(), "messages": Iterator()}:
                    return header
    return None


def _outermost(layers: Iterator[list[Member]], max_bytes: int) -> Contents:
    refusal = RapportError(f"There is no export in it. {KNOWN}.")
    for members in layers:
        texts = [each for each in members if each.path.suffix.lower() in _JSON]
        if len(members) == 1 and members[0].path.suffix.lower() != ".zip":
            texts = members
        if _is_slack(texts):
            files.check_size(texts, max_bytes)
            return Contents(Format.SLACK, texts)
        # The rest of such an export is settings, and files that were uploaded.
        parts = [each for each in texts if _CONVERSATIONS.fullmatch(each.path.name)]
        texts = parts or texts
        files.check_size(texts, max_bytes)
        found = [(member, _format_or_fault(member)) for member in texts]
        if contents := _largest(found, are_parts=bool(parts)):
            return contents
        if len(found) == 1 and isinstance(fault := found[0][1], RapportError):
            refusal = fault
        elif any(SLACK_DAY.fullmatch(each.path.name) for each in texts):
            refusal = _part_of_slack()
    raise refusal


def _is_slack(members: Sequence[Member]) -> bool:
    """Slack's is the one format that lies in its files' names: a message names no channel."""
    roots = {each.path.parent for each in members if each.path.name in SLACK_LISTS}
    return any(
        each.path.parent.parent in roots and SLACK_DAY.fullmatch(each.path.name) for each in members
    )


def _largest(
    found: Sequence[tuple[Member, Format | RapportError]], *, are_parts: bool
) -> Contents | None:
    sizes = Counter[Format]()
    for member, kind in found:
        if isinstance(kind, Format):
            sizes[kind] += member.size
    if not sizes:
        return None
    [(chosen, _)] = sizes.most_common(1)
    is_strict = chosen in (Format.RAPPORT, Format.MESSAGES)  # a fault in these refuses them all
    members, unread = [], []
    for member, kind in found:
        if kind is chosen or are_parts or (is_strict and member.path.suffix == ".jsonl"):
            members.append(member)
        elif isinstance(kind, Format):
            unread.append(Unread(str(member.path), "it is of another format; import it by itself"))
        else:
            unread.append(Unread(str(member.path), "it is empty, damaged or no export"))
    return Contents(chosen, members, unread)


def _format_or_fault(member: Member) -> Format | RapportError:
    member.open().close()  # a password is a fault of the whole ZIP
    try:
        return _format_of(member)
    except UnicodeError:
        return RapportError(files.NOT_TEXT)
    except RapportError as fault:
        return fault


def _format_of(member: Member) -> Format:
    if discord_header(member):
        return Format.DISCORD
    first: tuple[int, Any] | None = None
    with member.text() as text:
        if json_stream.first_character(text) not in ("{", "[", ""):
            raise BadLine(1, f"it is not JSON, nor a ZIP. {KNOWN}")
        for line, value in islice(json_stream.lenient_values(text), VALUES_SEEN):
            first = first or (line, value)
            match value:
                case {"type": "rapport-export"}:
                    return Format.RAPPORT
                case dict() if value.keys() >= _MESSAGE_FIELDS:
                    return Format.MESSAGES
                case {"mapping": _} | {"chat_messages": _}:
                    return Format.CONVERSATIONS
    match first:
        case None:
            raise RapportError("The file is empty. Check that it is the one you meant.")
        case (_, BadLine() as fault):
            raise fault
        case (_, {"type": "message", "ts": _}):
            raise _part_of_slack()
        case (_, dict() as value) if len(value.keys() & _MESSAGE_FIELDS) > 1:
            return Format.MESSAGES  # whose reader names the missing field
    raise BadLine(first[0], f"it is JSON, but of no known format. {KNOWN}")


def _part_of_slack() -> RapportError:
    return RapportError(
        "That is only a part of a Slack export. Give the whole ZIP or folder, with channels.json."
    )
