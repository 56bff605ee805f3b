"""The check that work under way makes before it writes: was anything that it read erased since?"""

from collections.abc import Iterable

from rapport_memory.db.database import Connection
from rapport_memory.ids import FactId
from rapport_memory.records import Message, Thread


async def is_intact(
    conn: Connection,
    thread: Thread | None = None,
    *,
    said: Iterable[Message] = (),
    fact_ids: Iterable[FactId] = (),
) -> bool:
    """Say whether all these are still as they were read. Ask behind the fence of their rooms."""
    revisions = {(message.id, message.revision) for message in said}
    return bool(
        await conn.value(
            """SELECT %(erasures)s::integer IS NOT DISTINCT FROM (
                    SELECT erasures FROM threads WHERE id = %(thread)s::bigint)
                AND cardinality(%(facts)s::bigint[]) = (
                    SELECT count(*) FROM facts WHERE id = ANY(%(facts)s))
                AND cardinality(%(said)s::bigint[]) = (
                    SELECT count(*) FROM messages WHERE id = ANY(%(said)s)
                        AND revision = (%(revisions)s::integer[])[array_position(%(said)s, id)])""",
            {
                "thread": thread and thread.id,
                "erasures": thread and thread.erasures,
                "said": [id for id, _ in revisions],
                "revisions": [revision for _, revision in revisions],
                "facts": list(set(fact_ids)),
            },
        )
    )
