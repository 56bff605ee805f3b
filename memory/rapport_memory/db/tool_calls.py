"""Calls to tools that may change something: those that wait for a yes, and those that were sent.

A row lasts until a reply holds its result. The calls that one question led to wait together.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, MessageId, ThreadId
from rapport_memory.records import Fact, Message

LIFETIME = timedelta(hours=1)
APPROVAL = "[I approved {}. Tell me how it went, and finish what I asked for.]"


@dataclass(frozen=True)
class StoredCall:
    id: int
    thread_id: ThreadId
    question_id: MessageId
    runs_for: MessageId | None  # the question of the turn that runs it. None: not approved yet.
    tool: str
    digest: bytes
    arguments: str = field(repr=False)  # JSON, or nothing once erased
    is_started: bool
    result: str = field(repr=False)  # nothing if it is not known
    is_expired: bool


def is_approval(message: Message) -> bool:
    """Say whether this is the question that a yes queues, which holds nobody's own words."""
    start, _, end = APPROVAL.partition("{}")
    is_unprompted = message.ref is not None and message.ref.is_unprompted
    return is_unprompted and message.text.startswith(start) and message.text.endswith(end)


async def add(
    conn: Connection,
    question: Message,
    tool: str,
    arguments: str,
    digest: bytes,
    sources: Sequence[Message | Fact],
    *,
    needs_approval: bool,
) -> StoredCall | None:
    """Store a call behind the fence, unless this question has led to the same one before."""
    call_id = await conn.value(
        """INSERT INTO tool_calls (account_id, thread_id, question_id, runs_for, tool, digest,
            arguments, recalled_messages, recalled_facts, expires_at)
        VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, now() + %s) ON CONFLICT DO NOTHING RETURNING id
        """,
        [
            question.account_id,
            question.thread_id,
            question.id,
            None if needs_approval else question.id,
            tool,
            digest,
            conn.cipher.encrypt(arguments),
            [each.id for each in sources if isinstance(each, Message)],
            [each.id for each in sources if isinstance(each, Fact)],
            LIFETIME,
        ],
    )
    return (await _select(conn, "id = %s", call_id))[0] if call_id else None


async def start(conn: Connection, call_id: int) -> bool:
    """Note that a call is being sent. Only one caller is told True, and none after a stop."""
    query = """UPDATE tool_calls SET is_started = true
        WHERE id = %s AND NOT is_started AND arguments IS NOT NULL AND runs_for IS NOT NULL
            AND NOT EXISTS (SELECT FROM turns WHERE message_id = runs_for AND stopped)"""
    return bool(await conn.execute(query, [call_id]))


async def finish(conn: Connection, call_id: int, result: str) -> None:
    query = "UPDATE tool_calls SET result = %s WHERE id = %s AND arguments IS NOT NULL"
    await conn.execute(query, [conn.cipher.encrypt(result), call_id])


async def in_thread(conn: Connection, question: Message) -> list[StoredCall]:
    """List the calls of a question's author in its thread, oldest first."""
    condition = "thread_id = %s AND account_id = %s"
    return await _select(conn, condition, question.thread_id, question.account_id)


async def of(conn: Connection, account_id: AccountId) -> list[StoredCall]:
    return await _select(conn, "account_id = %s", account_id)


async def waiting(conn: Connection, account_id: AccountId) -> list[StoredCall]:
    """List, and lock, the calls that a person can approve: all of a finished turn's, or none."""
    return await _select(
        conn,
        """account_id = %s AND runs_for IS NULL
        AND EXISTS (SELECT FROM messages WHERE parent_id = c.question_id AND from_bot)
        AND NOT EXISTS (
            SELECT FROM tool_calls WHERE question_id = c.question_id AND runs_for IS NULL
                AND (arguments IS NULL OR expires_at < now()))""",
        account_id,
        lock=True,
    )


async def approve(conn: Connection, ids: Collection[int], runs_for: MessageId) -> None:
    query = "UPDATE tool_calls SET runs_for = %s, expires_at = now() + %s WHERE id = ANY(%s)"
    await conn.execute(query, [runs_for, LIFETIME, list(ids)])


async def withdraw(conn: Connection, question_ids: Collection[MessageId]) -> None:
    """Delete these questions' calls that have not been sent, and that nobody has approved."""
    query = """DELETE FROM tool_calls WHERE question_id = ANY(%s) AND NOT is_started
        AND coalesce(runs_for, question_id) = question_id"""
    await conn.execute(query, [list(question_ids)])


async def delete(conn: Connection, ids: Collection[int]) -> None:
    await conn.execute("DELETE FROM tool_calls WHERE id = ANY(%s)", [list(ids)])


async def erase_words(
    conn: Connection, said: Collection[Message], fact_ids: Collection[FactId]
) -> None:
    """Erase the arguments and results that may repeat these. That a call was sent stays known.

    An unsent call cannot repeat what was stored after the reply that asked about it.
    """
    await conn.execute(
        """UPDATE tool_calls c SET arguments = NULL, result = NULL
        WHERE recalled_messages && %(ids)s::bigint[] OR recalled_facts && %(facts)s::bigint[]
            OR EXISTS (
                SELECT FROM unnest(%(ids)s::bigint[], %(threads)s::bigint[]) said (id, thread_id)
                WHERE said.thread_id = c.thread_id AND (c.is_started OR NOT EXISTS (
                    SELECT FROM messages m
                    WHERE m.parent_id = c.question_id AND m.from_bot AND m.id < said.id)))""",
        {
            "ids": [each.id for each in said],
            "threads": [each.thread_id for each in said],
            "facts": list(fact_ids),
        },
    )


async def sweep(conn: Connection) -> None:
    """Delete expired calls, but for those of a turn that may still start again."""
    await conn.execute(
        """DELETE FROM tool_calls c WHERE expires_at < now()
            AND NOT EXISTS (SELECT FROM turns WHERE message_id = c.runs_for)"""
    )


async def _select(
    conn: Connection, condition: str, *values: object, lock: bool = False
) -> list[StoredCall]:
    rows = await conn.rows(
        f"""SELECT id, thread_id, question_id, runs_for, tool, digest, arguments, is_started,
            result, expires_at < now() AS is_expired
        FROM tool_calls c WHERE {condition} ORDER BY id {"FOR UPDATE" * lock}""",
        values,
    )
    for row in rows:
        row.update(arguments=conn.decrypt(row["arguments"]), result=conn.decrypt(row["result"]))
    return [StoredCall(**row) for row in rows]
