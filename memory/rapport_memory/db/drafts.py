"""What people have been shown of an answer under way. Erasing any of its sources drops it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rapport_memory.db.database import Connection
from rapport_memory.ids import FactId, MessageId, ThreadId, TurnId

if TYPE_CHECKING:
    from rapport_memory.db.citations import CitationMark


@dataclass(frozen=True)
class Draft:
    text: str = field(default="", repr=False)
    recalled_messages: Sequence[MessageId] = ()
    recalled_facts: Sequence[FactId] = ()
    marks: Sequence["CitationMark"] = field(default=(), repr=False)


async def save(conn: Connection, turn_id: TurnId, draft: Draft) -> None:
    """Call it behind the fence, having checked the sources."""
    await conn.execute(
        """INSERT INTO drafts SELECT id, %s::bigint[], %s::bigint[], %s FROM turns WHERE id = %s
        ON CONFLICT (turn_id) DO UPDATE SET body = excluded.body,
            recalled_messages = excluded.recalled_messages,
            recalled_facts = excluded.recalled_facts""",
        [
            list(draft.recalled_messages),
            list(draft.recalled_facts),
            conn.cipher.encrypt(json.dumps([draft.text, draft.marks], ensure_ascii=False)),
            turn_id,
        ],
    )


async def get(conn: Connection, turn_id: TurnId) -> Draft:
    """Read a turn's draft, which is empty if it has none."""
    if not (row := await conn.row("SELECT * FROM drafts WHERE turn_id = %s", [turn_id])):
        return Draft()
    text, marks = json.loads(conn.decrypt(row["body"]))
    return Draft(text, row["recalled_messages"], row["recalled_facts"], [*map(tuple, marks)])


async def drop(
    conn: Connection,
    message_ids: Collection[MessageId] = (),
    fact_ids: Collection[FactId] = (),
    thread_ids: Collection[ThreadId] = (),
) -> None:
    """Drop the drafts that recalled these messages or facts, or that are in these threads."""
    await conn.execute(
        """DELETE FROM drafts WHERE recalled_messages && %s::bigint[]
            OR recalled_facts && %s::bigint[]
            OR turn_id IN (SELECT id FROM turns WHERE thread_id = ANY(%s::bigint[]))""",
        [list(message_ids), list(fact_ids), list(thread_ids)],
    )
