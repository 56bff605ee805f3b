"""The check that work under way makes before it writes: was anything that it read erased since?"""

from collections.abc import Iterable

from memory.db.database import Connection, id_of, ids_of
from memory.ids import FactId
from memory.records import Message, Thread

_NOW = f"""SELECT (SELECT erasures FROM threads WHERE id = {id_of("thread")}) AS erasures,
    ARRAY(SELECT ARRAY[id, revision] FROM messages WHERE id = ANY({ids_of("messages")})) AS said,
    (SELECT count(*) FROM facts WHERE id = ANY({ids_of("facts")})) AS facts"""


async def is_intact(
    conn: Connection,
    thread: Thread | None = None,
    *,
    said: Iterable[Message] = (),
    fact_ids: Iterable[FactId] = (),
) -> bool:
    """Say whether all these are still as they were read. Ask in a `fenced` transaction."""
    revisions, facts = {(message.id, message.revision) for message in said}, list(set(fact_ids))
    ids = {"thread": thread and thread.id, "messages": [id for id, _ in revisions], "facts": facts}
    [now] = await conn.rows(_NOW, ids)
    return bool(
        now["erasures"] == (thread and thread.erasures)
        and set(map(tuple, now["said"])) == revisions
        and now["facts"] == len(facts)
    )
