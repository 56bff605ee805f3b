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
class Known:
    id: MessageId


Standing = Known | Skip | Literal["new"]


def teaches(said: MessageEntry) -> bool:
    return not (said.from_bot or said.thread_only or said.learned) and worth_learning(said.text)


async def standings(conn: Connection, batch: Sequence[MessageEntry]) -> list[Standing]:
    stored = await imports.at_addresses(conn, (said.ref for said in batch if said.ref))
    uids = [said.uid for said in batch if said.uid]  # only an export has any, and it has one owner
    travelled = await external_ids.find(conn, batch[0].owner, uids) if uids else {}

    def standing(said: MessageEntry) -> Standing:
        if said.uid in travelled:
            message_id = travelled[said.uid].message_id
            return Known(message_id) if message_id else Skip.ERASED
        if said.ref not in stored:
            return "new"
        if (message := stored[said.ref]) is None:
            return Skip.ERASED
        is_same = (message.text, message.from_bot) == (said.text, said.from_bot)
        return Known(message.id) if is_same else Skip.ID_TAKEN

    return [standing(said) for said in batch]
