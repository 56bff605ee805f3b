"""Retention: finding expired messages and facts, and the accounts and spaces that have left."""

from datetime import timedelta
from typing import Any

from rapport_memory.db import accounts, erasure, facts, messages, token_use, tool_calls
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId
from rapport_memory.records import Fact, Message
from rapport_memory.refs import AccountRef, SpaceRef

_LASTING_TOPIC = """EXISTS (
    SELECT FROM facts x WHERE x.topic = f.topic AND (x.pinned OR x.slot IS NOT NULL))"""

# Each room keeps its newest word on a lasting topic, since that may be all that it can see.
_EXEMPT = f"""(f.pinned OR {_LASTING_TOPIC} AND NOT EXISTS (
    SELECT FROM facts x WHERE x.topic = f.topic AND x.room_id = f.room_id
        AND (x.said_at, x.id) > (f.said_at, f.id)))"""

# A reminder keeps the message that set it for as long as it stands.
_MAY_EXPIRE = """messages m WHERE NOT EXISTS (
    SELECT FROM reminders WHERE message_id = m.id AND (due_at IS NOT NULL OR is_undelivered
        OR id IN (SELECT reminder_id FROM turns)))"""

_END_DEPARTURE = "DELETE FROM departures WHERE space = %s OR account_id = %s"


async def expired(conn: Connection, age: timedelta, limit: int) -> tuple[list[Message], list[Fact]]:
    """Read a batch of expired rows, with the older versions that would otherwise hold again."""
    said = await messages.get_many(conn, await _oldest_due(conn, _MAY_EXPIRE, age, limit))
    said += await erasure.attached_to(conn, [message.id for message in said])
    due = await _oldest_due(conn, f"facts f WHERE NOT {_EXEMPT}", age, limit)
    due += await conn.column(
        f"SELECT id FROM facts f WHERE message_id = ANY(%s) AND NOT {_EXEMPT}",
        [[message.id for message in said]],
    )
    stale = await conn.column(
        f"""SELECT f.id FROM facts newer JOIN facts f USING (topic)
        WHERE newer.id = ANY(%s) AND f.claim <> newer.claim
            AND (f.said_at, f.id) < (newer.said_at, newer.id) AND NOT {_LASTING_TOPIC}""",
        [due],
    )
    return said, await facts.get_many(conn, due + stale)


async def sweep(conn: Connection, age: timedelta) -> None:
    """Delete old traces of replies, and expired link codes, tries and calls."""
    await conn.execute("DELETE FROM erased_replies WHERE erased_at < now() - %s", [age])
    await token_use.anonymise(conn, older_than=age)
    for table in ("link_codes", "link_tries"):
        await conn.execute(f"DELETE FROM {table} WHERE expires_at < now()")
    await tool_calls.sweep(conn)


async def note_departure(conn: Connection, who: SpaceRef | AccountRef) -> None:
    """Start a grace period, unless one is running or nothing was ever stored."""
    if any(key := await _key(conn, who)):
        await conn.execute("INSERT INTO departures VALUES (%s, %s) ON CONFLICT DO NOTHING", key)


async def cancel_departure(conn: Connection, who: SpaceRef | AccountRef) -> None:
    await conn.execute(_END_DEPARTURE, await _key(conn, who))


async def departed(conn: Connection, grace: timedelta) -> list[SpaceRef | AccountId]:
    """List those whose grace period is over."""
    rows = await conn.rows("SELECT * FROM departures WHERE left_at <= now() - %s", [grace])
    return [SpaceRef.parse(row["space"]) if row["space"] else row["account_id"] for row in rows]


async def end_departure(conn: Connection, who: SpaceRef | AccountId) -> None:
    """Remove the record of a departure, once its erasure is complete."""
    key = (str(who), None) if isinstance(who, SpaceRef) else (None, who)
    await conn.execute(_END_DEPARTURE, key)


async def _oldest_due(conn: Connection, rows: str, age: timedelta, limit: int) -> list[Any]:
    """Ids grow with time, so what is due is among the first."""
    return await conn.column(
        f"""SELECT id FROM (SELECT id, stored_at FROM {rows} ORDER BY id LIMIT %s) oldest
        WHERE stored_at < now() - %s""",
        [limit, age],
    )


async def _key(conn: Connection, who: SpaceRef | AccountRef) -> tuple[str | None, int | None]:
    if isinstance(who, SpaceRef):
        return str(who) if who.key else None, None  # nobody can remove the bot from all DMs
    account = await accounts.find(conn, who)
    return None, account.id if account else None
