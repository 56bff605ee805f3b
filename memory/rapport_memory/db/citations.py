"""Where cited messages were said, and what a recorded reply cites."""

import json
from collections.abc import Collection, Sequence

from rapport_memory.db import files, messages, rooms, threads
from rapport_memory.db.database import Connection
from rapport_memory.ids import MessageId, TurnId
from rapport_memory.records import Citation

# An offset in a reply's text, with a stored message, or else the Markdown for an unstored one.
CitationMark = tuple[int, MessageId | str]


async def of_messages(conn: Connection, ids: Collection[MessageId]) -> dict[MessageId, Citation]:
    """Describe those of these that still exist, ignoring the audience rule.

    A file is cited by the message that brought it to its thread, never by one that was forwarded.
    """
    said = await messages.get_many(conn, ids) if ids else []
    if not said:
        return {}
    passages = [each for each in said if each.file]
    parents = await messages.get_many(conn, filter(None, (each.parent_id for each in passages)))
    brought_by = {each.id: each.ref for each in parents}
    origins = await files.origins(conn, [each.id for each in passages])
    places = {id: await threads.get(conn, id) for id in {each.thread_id for each in said}}
    named = await rooms.get_many(conn, {each.room_id for each in said})
    found = {}
    for each in said:
        if not (thread := places[each.thread_id]) or each.room_id not in named:
            continue
        ref = brought_by.get(each.parent_id) if each.file and each.parent_id else each.ref
        if ref is None and each.id in origins:
            origin = origins[each.id][1]
            ref = origin if origin.channel in (thread.ref.channel, thread.ref.key) else None
        room, file = named[each.room_id].name, each.file.label if each.file else ""
        found[each.id] = Citation(each.speaker, room, each.said_at, thread.ref, ref, file)
    return found


async def record(
    conn: Connection, turn_id: TurnId, reply_id: MessageId, marks: Sequence[CitationMark]
) -> None:
    """Keep the cited messages with a reply, and the marks with its turn, until it is sent.

    Call it for no marks too: the turn may still have those of a reply that was erased.
    """
    cited = dict.fromkeys(each for _, each in marks if not isinstance(each, str))
    await conn.execute(
        """WITH reply AS (UPDATE messages SET cited_messages = %(cited)s
            WHERE id = %(reply)s AND cited_messages IS DISTINCT FROM %(cited)s::bigint[])
        UPDATE turns SET citations = %(marks)s WHERE id = %(turn)s""",
        {
            "cited": list(cited) or None,
            "reply": reply_id,
            "marks": conn.cipher.encrypt(json.dumps(marks)),
            "turn": turn_id,
        },
    )


async def marks_of(conn: Connection, turn_id: TurnId) -> list[CitationMark]:
    stored = await conn.value("SELECT citations FROM turns WHERE id = %s", [turn_id])
    return [(offset, cited) for offset, cited in json.loads(conn.decrypt(stored) or "[]")]
