"""Reading memory by id, by place or by date, for the store and the tools."""

from collections.abc import Iterable

from rapport_memory.db import messages
from rapport_memory.db.audience_rule import audience_params, visible_messages
from rapport_memory.db.database import Connection
from rapport_memory.ids import MessageId
from rapport_memory.records import Audience, Message
from rapport_memory.refs import AccountRef, Platform


async def visible(conn: Connection, audience: Audience, ids: Iterable[MessageId]) -> list[Message]:
    """Read those of these messages that the audience may have."""
    condition = f"m.id = ANY(%(ids)s::bigint[]) AND {visible_messages(audience)} ORDER BY m.id"
    return await messages.select(conn, condition, audience_params(audience, ids=list(ids)))


async def beside(
    conn: Connection, audience: Audience, message: Message, count: int
) -> list[Message]:
    """Read so many visible messages after one in its thread, nearest first. Negative: before it."""
    side, order = ("<", "DESC") if count < 0 else (">", "ASC")
    condition = f"""m.thread_id = %(thread)s AND m.position {side} %(position)s
        AND {visible_messages(audience)} ORDER BY m.position {order} LIMIT {abs(count):d}"""
    params = audience_params(audience, thread=message.thread_id, position=message.position)
    return await messages.select(conn, condition, params)


async def newest(conn: Connection, audience: Audience, limit: int, offset: int) -> list[Message]:
    page = "ORDER BY m.said_at DESC, m.id DESC LIMIT %(limit)s OFFSET %(offset)s"
    params = audience_params(audience, limit=limit, offset=offset)
    return await messages.select(conn, f"{visible_messages(audience)} {page}", params)


async def namespaces_in_use(conn: Connection) -> list[tuple[AccountRef, str]]:
    """List who has "facts" and who has "episodes"."""
    rows = await conn.rows(
        """SELECT platform, tenant, key, namespace
        FROM accounts a, unnest(ARRAY['episodes', 'facts']) AS namespace
        WHERE key !~ '^#' AND CASE namespace
            WHEN 'facts' THEN EXISTS (SELECT FROM facts WHERE account_id = a.id)
            ELSE EXISTS (SELECT FROM messages WHERE account_id = a.id AND NOT thread_only) END"""
    )
    return [
        (AccountRef(Platform(r["platform"]), r["tenant"], r["key"]), r["namespace"]) for r in rows
    ]
