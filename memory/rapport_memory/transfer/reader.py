"""Read a file with the reader of its format, in batches off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from rapport_memory.errors import RapportError
from rapport_memory.transfer import conversations, export_reader, files, formats, json_stream, lines
from rapport_memory.transfer.entries import Entry, FactEntry, ItemEntry, MessageEntry
from rapport_memory.transfer.files import Source
from rapport_memory.transfer.formats import Format
from rapport_memory.transfer.json_stream import Values
from rapport_memory.transfer.request import ImportRequest

BATCH_ENTRIES = 250
BATCH_CHARACTERS = 1_000_000


async def batches(source: Source, request: ImportRequest) -> AsyncIterator[list[Entry]]:
    """Yield a file's entries in order. Raise `RapportError` on reaching a fault in it."""
    entries = _entries(source, request)
    while batch := await asyncio.to_thread(_next_batch, entries):
        yield batch


def _next_batch(entries: Iterator[Entry]) -> list[Entry]:
    batch: list[Entry] = []
    characters = 0
    with files.explain_file_errors():
        for entry in entries:
            batch.append(entry)
            characters += len(entry.text) if isinstance(entry, MessageEntry | FactEntry) else 0
            characters += len(str(entry.item.value)) if isinstance(entry, ItemEntry) else 0
            if len(batch) == BATCH_ENTRIES or characters > BATCH_CHARACTERS:
                break
    return batch


def _entries(source: Source, request: ImportRequest) -> Iterator[Entry]:
    with formats.opened(source, request.max_bytes) as contents:

        def values() -> Values:
            for member in contents.members:
                with member.text() as text:
                    yield from json_stream.values(text)

        match contents.format:
            case Format.RAPPORT:
                yield from export_reader.read(values(), request)
            case Format.MESSAGES:
                yield from lines.read(values, request)
            case Format.CONVERSATIONS:
                for member in contents.members:
                    name = f"{member.path}, " * (len(contents.members) > 1)
                    with member.text() as text:
                        yield from conversations.read(
                            name, json_stream.lenient_values(text), request
                        )
            case Format.SLACK | Format.DISCORD:
                raise RapportError(
                    "That is an export of Slack or Discord, with other people's words in it. Only "
                    "the operator can import one, with `rapport import`."
                )
        yield from contents.unread
