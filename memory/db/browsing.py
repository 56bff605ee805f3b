"""Reading memory by id or by date, for the store."""

from collections.abc import Iterable

from psycopg.sql import SQL

from memory.audience import Audience
from memory.db import messages
from memory.db.audience import visible_messages
from memory.db.database import Connection
from memory.ids import MessageId
from memory.records import Message
from memory.refs import AccountRef, Platform


async def visible(conn: Connection, audience: Audience, ids: Iterable[MessageId]) -> list[Message]:
    condition = SQL("m.id = ANY(%s) AND {} ORDER BY m.id").format(visible_messages(audience))
    return await messages.select(conn, condition, [list(ids)])


async def newest(conn: Connection, audience: Audience, limit: int, offset: int) -> list[Message]:
    condition = SQL("{} ORDER BY m.said_at DESC, m.id DESC LIMIT %s OFFSET %s")
    return await messages.select(
        conn, condition.format(visible_messages(audience)), [limit, offset]
    )


async def holdings(conn: Connection) -> list[tuple[AccountRef, str]]:
    """List who has "facts" and who has "episodes"."""
    rows = await conn.rows(
        """SELECT platform, tenant, key, shelf
        FROM accounts a, unnest(ARRAY['episodes', 'facts']) AS shelf
        WHERE key !~ '^#' AND CASE shelf
            WHEN 'facts' THEN EXISTS (SELECT FROM facts WHERE account_id = a.id)
            ELSE EXISTS (SELECT FROM messages WHERE account_id = a.id AND NOT thread_only) END"""
    )
    return [(AccountRef(Platform(r["platform"]), r["tenant"], r["key"]), r["shelf"]) for r in rows]
