"""The reads behind an export of one account."""

from collections.abc import Iterable

from psycopg.rows import DictRow

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, MessageId, RoomId


async def message_ids(
    conn: Connection, account_id: AccountId, dm: RoomId | None
) -> list[MessageId]:
    """List their own words from any room, and the bot's from their DM.

    They come in the order they were stored, but never out of their thread's own order.
    """
    return await conn.column(
        """SELECT id FROM messages WHERE account_id = %s AND (NOT from_bot OR room_id = %s)
        ORDER BY max(id) OVER (PARTITION BY thread_id ORDER BY position, id), position, id""",
        [account_id, dm],
    )


async def fact_ids(conn: Connection, account_id: AccountId) -> list[FactId]:
    return await conn.column("SELECT id FROM facts WHERE account_id = %s ORDER BY id", [account_id])


async def message_details(conn: Connection, ids: Iterable[MessageId]) -> dict[MessageId, DictRow]:
    """Read each message's thread, and whether it is learned. A closed thread gets its own key."""
    rows = await conn.rows(
        """SELECT m.id, coalesce(learn_after, batch_after) IS NULL AS learned, is_followed,
            t.channel, t.key || CASE WHEN t.closed THEN '~' || t.id ELSE '' END AS key
        FROM messages m JOIN threads t ON t.id = m.thread_id WHERE m.id = ANY(%s)""",
        [list(ids)],
    )
    return {row["id"]: row for row in rows}


async def reply_sources(
    conn: Connection, account_id: AccountId, ids: list[MessageId]
) -> list[DictRow]:
    """Read the external ids of the account's memories that were in these replies' prompts."""
    return await conn.rows(
        """SELECT (SELECT uid FROM passports WHERE message_id = m.id ORDER BY uid LIMIT 1) AS reply,
            ARRAY(SELECT uid FROM passports WHERE account_id = m.account_id
                AND message_id = ANY(recalled_messages) ORDER BY uid) AS messages,
            ARRAY(SELECT uid FROM passports WHERE account_id = m.account_id
                AND fact_id = ANY(recalled_facts) ORDER BY uid) AS facts
        FROM messages m WHERE id = ANY(%s) AND account_id = %s
            AND (recalled_messages IS NOT NULL OR recalled_facts IS NOT NULL) ORDER BY id""",
        [ids, account_id],
    )


async def token_use(conn: Connection, account_id: AccountId) -> list[DictRow]:
    query = """SELECT day, purpose, calls, tokens, cached_tokens, coalesce((
            SELECT json_agg(json_build_object('space', s.space, 'key', r.key,
                'input_tokens', input_tokens, 'cached_tokens', s.cached_tokens,
                'output_tokens', output_tokens) ORDER BY s.room_id)
            FROM room_token_use s LEFT JOIN rooms r ON r.id = s.room_id
            WHERE (s.day, s.account_id, s.purpose) = (u.day, u.account_id, u.purpose)), '[]') rooms
        FROM token_use u WHERE account_id = %s ORDER BY 1, 2"""
    return await conn.rows(query, [account_id])


async def votes(conn: Connection, account_id: AccountId) -> list[DictRow]:
    """Read an account's votes, each with the address of its reply."""
    query = """SELECT voted_at AS time, is_up, m.channel, m.key
        FROM votes v JOIN messages m ON m.id = reply_id WHERE v.account_id = %s ORDER BY 1"""
    return await conn.rows(query, [account_id])
