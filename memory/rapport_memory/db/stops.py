"""Requests to stop an answer. They are stored with the turn, so whichever worker has it obeys."""

from datetime import datetime

from rapport_memory.db.database import Connection
from rapport_memory.ids import TurnId
from rapport_memory.refs import AccountRef, ThreadRef

_ANSWERS = """turns u JOIN accounts a ON a.id = u.account_id JOIN threads t ON t.id = u.thread_id
    JOIN messages m ON m.id = u.message_id"""
_IS_ASKER = "(a.platform, a.tenant, a.key) = (%(platform)s, %(tenant)s, %(user)s)"
_BEGUN_FIRST = "ORDER BY u.attempts + u.intended = 0, m.said_at, u.id LIMIT 1"


async def first_owed(
    conn: Connection,
    asker: AccountRef,
    thread: ThreadRef,
    before: datetime,
    *,
    or_below: bool = False,
) -> TurnId | None:
    """Find the answer that someone is waiting for in a thread, to a question asked before a time.

    With `or_below`, a channel's top level stands for its threads too.
    """
    turn_id: TurnId | None = await conn.value(
        f"""SELECT u.id FROM {_ANSWERS} WHERE {_IS_ASKER} AND t.channel = %(channel)s
            AND (t.key = %(key)s OR %(any_thread)s) AND m.said_at < %(before)s {_BEGUN_FIRST}""",
        _values(asker, thread) | {"before": before, "any_thread": or_below and not thread.key},
    )
    return turn_id


async def request(conn: Connection, turn_id: TurnId, who: AccountRef) -> bool | None:
    """Stop a turn if this is its asker, and say whether it is. Return None if it has ended."""
    is_asker: bool | None = await conn.value(
        f"""WITH found AS (
            SELECT u.id, {_IS_ASKER} AS is_asker FROM {_ANSWERS} WHERE u.id = %(id)s),
        marked AS (
            UPDATE turns SET stopped = true FROM found WHERE turns.id = found.id AND is_asker)
        SELECT is_asker FROM found""",
        _values(who) | {"id": turn_id},
    )
    return is_asker


async def interrupt(conn: Connection, thread: ThreadRef, who: AccountRef) -> None:
    """Record whether the platform's own stop button, in a thread, was pressed by the asker."""
    await conn.execute(
        f"""UPDATE turns SET stopped = stopped IS TRUE OR is_asker FROM (
            SELECT u.id, {_IS_ASKER} AS is_asker FROM {_ANSWERS}
            WHERE (t.channel, t.key) = (%(channel)s, %(key)s) {_BEGUN_FIRST}) found
        WHERE turns.id = found.id""",
        _values(who, thread),
    )


async def state(conn: Connection, turn_id: TurnId) -> bool | None:
    """Return True if the asker stopped a turn, False if only someone else tried, or else None."""
    stopped: bool | None = await conn.value("SELECT stopped FROM turns WHERE id = %s", [turn_id])
    return stopped


async def assume(conn: Connection, turn_id: TurnId) -> bool:
    """Take an interruption for the asker's, or return False if it is known to be another's."""
    query = "UPDATE turns SET stopped = coalesce(stopped, true) WHERE id = %s RETURNING stopped"
    return bool(await conn.value(query, [turn_id]))


def _values(who: AccountRef, thread: ThreadRef | None = None) -> dict[str, object]:
    place = {"channel": thread.channel, "key": thread.key} if thread else {}
    return {"platform": who.platform.value, "tenant": who.tenant, "user": who.user, **place}
