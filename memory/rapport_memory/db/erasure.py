"""The reads that plan an erasure, and its writes. Write only inside `Database.erasing`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from rapport_memory.db import drafts, facts, messages, reminders, token_use, votes
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, MessageId, RoomId, ThreadId
from rapport_memory.records import Fact, Message
from rapport_memory.refs import MessageRef, SpaceRef

Found = tuple[list[Message], list[Fact]]

# More messages than a thread's window is rebuilt from, once its checkpoint has been dropped. A file
# counts as one there, and in a thread the window may go back to talk that no search finds.
REBUILT_FROM = 150

_REFS = "(channel, key) IN (SELECT unnest(%(channels)s::text[]), unnest(%(keys)s::text[]))"


@dataclass(frozen=True)
class Scope:
    """A filter on messages and facts. A row must match every field that is not None."""

    accounts: Sequence[AccountId] | None = None
    rooms: Sequence[RoomId] | None = None
    threads: Sequence[ThreadId] | None = None
    followed_only: bool = False  # only what was kept because its channel was followed


async def within(conn: Connection, scope: Scope) -> Found:
    """Read all of a scope's messages and facts."""
    of_messages, of_facts, given = _conditions(scope)
    return await messages.select(conn, of_messages, given), await facts.select(
        conn, of_facts, given
    )


async def ids_within(conn: Connection, scope: Scope) -> tuple[list[MessageId], list[FactId]]:
    """List a scope's messages, the newest first, and those of its facts that have outlived one."""
    of_messages, of_facts, given = _conditions(scope)
    [row] = await conn.rows(
        f"""SELECT ARRAY(SELECT id FROM messages WHERE {of_messages} ORDER BY id + 0 DESC) AS said,
            ARRAY(SELECT id FROM facts f WHERE {of_facts} AND message_id IS NULL) AS stated""",
        given,
    )
    return row["said"], row["stated"]


async def rooms_within(conn: Connection, scope: Scope) -> list[RoomId]:
    """List the rooms that lie wholly in a scope, so that none of their replies stays."""
    if scope.followed_only:
        return []
    if scope.accounts is None and scope.threads is not None:
        return await conn.column(
            """SELECT room_id FROM threads
            WHERE room_id IN (SELECT room_id FROM threads WHERE id = ANY(%(ids)s))
            GROUP BY room_id HAVING bool_and(id = ANY(%(ids)s))""",
            {"ids": list(scope.threads)},
        )
    if scope.accounts is None:
        return list(scope.rooms or ())
    if scope != Scope(scope.accounts):
        return []
    return await conn.column(
        """SELECT r.id FROM accounts a
        JOIN rooms r ON r.space = a.platform || ':' || a.tenant AND r.key = '@' || a.key
        WHERE a.id = ANY(%s)""",
        [list(scope.accounts)],
    )


async def said_by(
    conn: Connection, ids: Collection[AccountId]
) -> tuple[list[MessageId], list[FactId]]:
    """List accounts' own messages, and their facts."""
    [row] = await conn.rows(
        """SELECT ARRAY(
            SELECT id FROM messages WHERE account_id = ANY(%(ids)s) AND NOT from_bot) AS said,
            ARRAY(SELECT id FROM facts WHERE account_id = ANY(%(ids)s)) AS stated""",
        {"ids": list(ids)},
    )
    return row["said"], row["stated"]


async def said_since(
    conn: Connection,
    ids: Collection[AccountId],
    last: tuple[MessageId, FactId],
    message_ids: Collection[MessageId],
    fact_ids: Collection[FactId],
) -> Found:
    """Read accounts' words and facts that came after `last` or have ever changed, and these.

    With each fact comes its message, and with each message, expired or not, all of its facts.
    """
    given = {"ids": list(ids), "facts": list(fact_ids), "said": list(message_ids)}
    said = await messages.select(
        conn,
        """m.account_id = ANY(%(ids)s) AND NOT m.from_bot
        AND m.id = ANY(%(said)s::bigint[] || ARRAY(
            SELECT id FROM messages WHERE id > %(last)s AND account_id + 0 = ANY(%(ids)s)
            UNION ALL SELECT message_id FROM facts WHERE id = ANY(%(facts)s)
            UNION ALL SELECT id FROM messages
                WHERE account_id = ANY(%(ids)s) AND revision > 0 AND NOT from_bot))
        ORDER BY m.id""",
        given | {"last": last[0]},
    )
    stated = await facts.select(
        conn,
        """f.account_id = ANY(%(ids)s) AND (f.id > %(last)s OR f.message_id = ANY(%(said)s)
            OR f.id = ANY(%(facts)s::bigint[] || ARRAY(
                SELECT fact_id FROM expired_sources WHERE message_id IN (
                    SELECT message_id FROM expired_sources WHERE fact_id = ANY(%(facts)s)))))""",
        given | {"last": last[1], "said": [message.id for message in said]},
    )
    return said, stated


async def at_refs(conn: Connection, refs: Collection[MessageRef]) -> Found:
    """Read these messages, and the facts that have outlived any of them."""
    refs = [*refs, *map(reminders.typed_ref, refs)]
    outlived = f"f.id IN (SELECT fact_id FROM expired_sources WHERE {_REFS})"
    return (
        await messages.select(conn, f"m.id IN (SELECT id FROM messages WHERE {_REFS})", _of(refs)),
        await facts.select(conn, outlived, _of(refs)),
    )


async def attached_to(conn: Connection, ids: Collection[MessageId]) -> list[Message]:
    """Read the text of these messages' files, and their copies that were asked again in a DM."""
    return await messages.select(conn, "NOT m.from_bot AND m.parent_id = ANY(%s)", [list(ids)])


async def derived_from(conn: Connection, ids: Collection[MessageId]) -> Found:
    """Read the replies to these messages, and the facts learned from them."""
    return (
        await messages.select(conn, "m.from_bot AND m.parent_id = ANY(%s)", [list(ids)]),
        await facts.select(conn, "f.message_id = ANY(%s)", [list(ids)]),
    )


async def describing(conn: Connection, ids: Collection[MessageId]) -> list[Message]:
    """Read the answers to the questions for which the images of these passages were read."""
    condition = """m.from_bot AND m.parent_id = ANY(ARRAY(
        SELECT asked.id FROM images JOIN messages p ON p.id = message_id, LATERAL (
            SELECT id FROM messages WHERE thread_id = p.thread_id AND position > p.position
                AND file_id IS NULL ORDER BY position LIMIT 1) asked
        WHERE message_id = ANY(%s) AND asked.id < p.id))"""
    return await messages.select(conn, condition, [list(ids)]) if ids else []


async def note(conn: Connection, space: SpaceRef, topic: int) -> Found:
    """Read every version of a space's note, and their source messages."""
    condition = "f.topic = %s AND f.room_id = (SELECT id FROM rooms WHERE (space, key) = (%s, %s))"
    versions = await facts.select(conn, condition, [topic, str(space), NOTES_KEY])
    sources = [fact.message_id for fact in versions if fact.message_id]
    return await messages.get_many(conn, sources), versions


async def rooms_of(conn: Connection, space: SpaceRef, *, channels_only: bool) -> list[RoomId]:
    query = "SELECT id FROM rooms WHERE space = %s AND NOT (%s AND key ~ '^[@#]')"
    return await conn.column(query, [str(space), channels_only])


async def threads_of(conn: Connection, space: SpaceRef, channel: str) -> list[ThreadId]:
    """List the threads that hang from a channel, or that are that channel themselves."""
    return await conn.column(
        """SELECT t.id FROM threads t JOIN rooms r ON r.id = t.room_id
        WHERE r.space = %s AND %s IN (r.key, t.channel, nullif(t.key, ''))""",
        [str(space), channel],
    )


async def accounts_of(conn: Connection, space: SpaceRef) -> list[AccountId]:
    """List the accounts that exist only within a space, as a Slack workspace's do."""
    query = "SELECT id FROM accounts WHERE platform = %s AND tenant = %s AND tenant <> ''"
    return await conn.column(query, [space.platform.value, space.key])


async def threads_answering(conn: Connection, about: Collection[Fact]) -> list[ThreadId]:
    """List the threads with a turn that may hold the quote of one of these facts."""
    return await conn.column(
        """SELECT t.id FROM turns u JOIN threads t ON t.id = u.thread_id
        WHERE t.room_id = ANY(%(rooms)s) OR u.account_id = ANY(%(owners)s) OR u.account_id IN (
            SELECT unnest(ARRAY[first_id, second_id]) FROM links
            WHERE ARRAY[first_id, second_id] && %(owners)s::bigint[])""",
        {"rooms": [each.room_id for each in about], "owners": [each.account_id for each in about]},
    )


async def last_positions(conn: Connection, ids: Collection[ThreadId]) -> dict[ThreadId, int]:
    rows = await conn.rows("SELECT id, last_position FROM threads WHERE id = ANY(%s)", [list(ids)])
    return {row["id"]: row["last_position"] for row in rows}


async def rebuilt_without(
    conn: Connection, touched: Collection[Message], invalidated: Mapping[ThreadId, int]
) -> set[ThreadId]:
    """Pick the threads whose windows have held none of these messages since they were invalidated.

    `invalidated` gives each thread's last position at that time.
    """
    newest: dict[ThreadId, int] = {}
    for each in touched:
        if end := invalidated.get(each.thread_id):
            is_plain = each.from_bot or not (each.parent_id or each.file)  # old files are read too
            position = each.position if each.position and is_plain else end
            newest[each.thread_id] = max(position, newest.get(each.thread_id, 0))
    if not newest:
        return set()
    return set(
        await conn.column(
            """SELECT t.id FROM unnest(%s::bigint[], %s::integer[], %s::integer[]) w (id, low, high)
            JOIN threads t USING (id)
            WHERE EXISTS (SELECT FROM messages WHERE thread_id = t.id
                    AND position > low AND position <= high AND file_id IS NULL OFFSET %s)
                AND (t.key = '' OR NOT EXISTS (SELECT FROM messages
                    WHERE thread_id = t.id AND position <= low AND (thread_only OR is_talk)
                    OFFSET 0))""",
            [list(newest), list(newest.values()), [invalidated[t] for t in newest], REBUILT_FROM],
        )
    )


async def has_tombstone(conn: Connection, ref: MessageRef) -> bool:
    return bool(await conn.value(f"SELECT true FROM tombstones WHERE {_REFS}", _of([ref])))


async def clear_payloads(
    conn: Connection, ids: Collection[MessageId] = (), refs: Collection[MessageRef] = ()
) -> None:
    """Drop the quotes and files that pending turns hold for these messages."""
    await conn.execute(
        f"UPDATE turns SET extras = NULL WHERE message_id = ANY(%(ids)s) OR {_REFS}",
        {"ids": list(ids), **_of(refs)},
    )


async def delete(
    conn: Connection, message_ids: Collection[MessageId], fact_ids: Collection[FactId]
) -> None:
    """Delete rows, keeping the ids by which a later erasure finds what derived from them."""
    await drafts.drop(conn, message_ids, fact_ids)
    await conn.execute("DELETE FROM facts WHERE id = ANY(%s)", [list(fact_ids)])
    await conn.execute(
        """INSERT INTO expired_sources SELECT f.id, m.id, m.thread_id, m.channel, m.key
        FROM facts f JOIN messages m ON m.id = f.message_id WHERE m.id = ANY(%s)""",
        [list(message_ids)],
    )
    await conn.execute(
        """WITH gone AS (DELETE FROM messages WHERE id = ANY(%(ids)s) RETURNING *)
        INSERT INTO erased_replies
        SELECT id, thread_id, room_id, recalled_messages, recalled_facts FROM gone
        WHERE from_bot AND room_id = ANY(ARRAY(
            SELECT room_id FROM (SELECT DISTINCT room_id FROM gone) r, LATERAL (
                SELECT FROM messages m WHERE m.room_id = r.room_id AND from_bot
                    AND m.id <> ALL(%(ids)s) LIMIT 1) staying))""",
        {"ids": list(message_ids)},
    )


async def rewrite(
    conn: Connection,
    texts: Mapping[MessageId, str],
    quotes: Mapping[FactId, str],
    tool_results: Mapping[MessageId, str] | None = None,
) -> None:
    """Replace words. A message's new revision also drops its terms and vectors."""
    await drafts.drop(conn, texts, quotes)
    results = {id: conn.cipher.encrypt(text) for id, text in (tool_results or {}).items()}
    await conn.execute(
        """UPDATE messages m SET body = new.body, revision = revision + 1,
            tool_results = coalesce(new.results, m.tool_results)
        FROM unnest(%s::bigint[], %s::bytea[], %s::bytea[]) new (id, body, results)
        WHERE m.id = new.id""",
        [
            list(texts),
            list(map(conn.cipher.encrypt, texts.values())),
            list(map(results.get, texts)),
        ],
    )
    await conn.execute(
        """UPDATE facts f SET quote = new.quote
        FROM unnest(%s::bigint[], %s::bytea[]) new (id, quote) WHERE f.id = new.id""",
        [list(quotes), [conn.cipher.encrypt(quote) for quote in quotes.values()]],
    )


async def learn_again(conn: Connection, message_id: MessageId) -> None:
    await conn.execute(
        """UPDATE messages SET learn_after = now(), learn_attempts = 0
        WHERE id = %s AND position IS NOT NULL AND NOT thread_only AND NOT from_bot""",
        [message_id],
    )


async def empty_accounts(conn: Connection, ids: Collection[AccountId]) -> list[ThreadId]:
    """Clear all but the accounts' rows and limits. Return the threads of their pending turns."""
    await votes.drop(conn, ids)
    await token_use.anonymise(conn, ids)
    these = [list(ids)]
    for table in ("shares", "fact_numbers", "confirmations", "link_codes", "reminders"):
        await conn.execute(f"DELETE FROM {table} WHERE account_id = ANY(%s)", these)
    await conn.execute(
        "UPDATE accounts SET name = NULL, time_zone = NULL WHERE id = ANY(%s)", these
    )
    query = "UPDATE turns SET extras = NULL WHERE account_id = ANY(%s) RETURNING thread_id"
    return await conn.column(query, these)


async def drop_rooms(conn: Connection, ids: Collection[RoomId]) -> None:
    """Drop emptied rooms. One with a turn under way stays, bare, since the turn must end."""
    await conn.execute("UPDATE rooms SET name = NULL WHERE id = ANY(%s)", [list(ids)])
    for table in ("instructions", "follows", "excluded_words"):
        await conn.execute(f"DELETE FROM {table} WHERE room_id = ANY(%s)", [list(ids)])
    await token_use.anonymise(conn, rooms=ids)
    await conn.execute(
        """DELETE FROM rooms WHERE id = ANY(%s) AND id NOT IN (
            SELECT room_id FROM turns JOIN threads t ON t.id = thread_id)""",
        [list(ids)],
    )


async def record(
    conn: Connection,
    reason: str,
    whose: AccountId | None,
    by: AccountId | None,
    counts: Mapping[str, int],
) -> None:
    """Add a line to the log of erasures. It holds counts, and no text."""
    await conn.execute(
        """INSERT INTO erasures (account_id, by_id, reason, messages, redacted, facts, replies,
            redacted_replies, items)
        VALUES (%(whose)s, %(by)s, %(reason)s, %(messages)s::integer + %(files)s, %(redacted)s,
            %(facts)s, %(replies)s, %(redacted_replies)s, %(items)s)""",
        {"whose": whose, "by": by, "reason": reason, **counts},
    )


def _conditions(scope: Scope) -> tuple[str, str, dict[str, list[int]]]:
    """State a scope as a condition on messages and one on facts `f`, with their parameters."""
    limits = {"account_id": scope.accounts, "room_id": scope.rooms, "thread_id": scope.threads}
    given = {column: list[int](ids) for column, ids in limits.items() if ids is not None}
    tests = {column: f"{column} = ANY(%({column})s)" for column in given}
    of_messages = " AND ".join(tests.values())
    if scope.followed_only:  # its facts go with their messages
        return f"{of_messages} AND is_followed", "false", given
    if in_threads := tests.get("thread_id"):
        tests["thread_id"] = f"""f.id IN (
            SELECT fact_id FROM expired_sources WHERE {in_threads} UNION ALL
            SELECT x.id FROM facts x JOIN messages m ON m.id = message_id WHERE {in_threads})"""
    return of_messages, " AND ".join(tests.values()), given


def _of(refs: Collection[MessageRef]) -> dict[str, list[str]]:
    return {"channels": [ref.channel for ref in refs], "keys": [ref.key for ref in refs]}
