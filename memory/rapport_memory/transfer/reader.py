"""Recognise a file's format by its content, and read it in batches off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from rapport_memory.errors import RapportError
from rapport_memory.transfer import chatgpt, export_reader, files, json_stream, lines
from rapport_memory.transfer.entries import Entry, FactEntry, MessageEntry
from rapport_memory.transfer.files import Source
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
            if len(batch) == BATCH_ENTRIES or characters > BATCH_CHARACTERS:
                break
    return batch


def _entries(source: Source, request: ImportRequest) -> Iterator[Entry]:
    def values() -> json_stream.Values:
        for text in files.texts(source, request.max_bytes):
            yield from json_stream.values(text)

    match next(values(), None):
        case None:
            raise RapportError("The file is empty. Check that it is the one you meant.")
        case (_, {"type": "rapport-export"}):
            yield from export_reader.read(values(), request)
        case (_, {"mapping": _}):
            yield from chatgpt.read(values(), request)
        case (line, dict() as first) if first.keys().isdisjoint(lines.MessageLine.model_fields):
            fields = '"id", "thread", "author", "time" and "text"'
            fault = f"this is no export of Rapport or ChatGPT, and a message needs {fields}"
            raise json_stream.BadLine(line, fault)
        case _:
            yield from lines.read(values, request)
