"""Tell which of a file's messages are new to this installation, and worth learning from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rapport_memory.db import external_ids, imports
from rapport_memory.db.database import Connection
from rapport_memory.ids import MessageId
from rapport_memory.learning import worth_learning
from rapport_memory.transfer.entries import MessageEntry
from rapport_memory.transfer.results import Skip


@dataclass(frozen=True)
class AlreadyStored:
    id: MessageId


EntryStatus = AlreadyStored | Skip | Literal["new"]


def needs_learning(entry: MessageEntry) -> bool:
    return not (
        entry.from_bot or entry.file or entry.thread_only or entry.learned
    ) and worth_learning(entry.text)


async def statuses_of(conn: Connection, batch: Sequence[MessageEntry]) -> list[EntryStatus]:
    """Say of each entry whether it is new, already stored, or to be skipped and why."""
    stored = await imports.at_addresses(conn, (entry.ref for entry in batch if entry.ref))
    uids = [
        entry.uid for entry in batch if entry.uid
    ]  # only an export has any, and it has one owner
    known_ids = await external_ids.find(conn, batch[0].owner, uids) if uids else {}

    def status(entry: MessageEntry) -> EntryStatus:
        if entry.uid in known_ids:
            message_id = known_ids[entry.uid].message_id
            return AlreadyStored(message_id) if message_id else Skip.ERASED
        if entry.ref not in stored:
            return "new"
        if (message := stored[entry.ref]) is None:
            return Skip.ERASED
        is_same = (message.text, message.from_bot) == (entry.text, entry.from_bot)
        return AlreadyStored(message.id) if is_same else Skip.ID_TAKEN

    return [status(entry) for entry in batch]
