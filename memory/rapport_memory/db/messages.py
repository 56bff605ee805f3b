"""Messages: the record from which all else derives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from psycopg.rows import DictRow

from rapport_memory.db.audience_rule import audience_params, visible_messages
from rapport_memory.db.database import Connection, Params
from rapport_memory.files import place_of
from rapport_memory.ids import AccountId, FactId, FileId, MessageId, ThreadId
from rapport_memory.records import Audience, Message, Thread
from rapport_memory.refs import MessageRef
from rapport_memory.secrets import find_secrets
from rapport_memory.text import clean


@dataclass(frozen=True)
class NewMessage:
    """A message to store. `Message` explains the fields that both have."""

    thread: Thread
    account_id: AccountId
    text: str = field(repr=False)
    said_at: datetime
    ref: MessageRef | None = None
    from_bot: bool = False
    was_open: bool | None = False
    thread_only: bool = False
    is_context: bool = False  # no answer is owed, unless an edit makes it call the bot
    parent_id: MessageId | None = None
    recalled_messages: Sequence[MessageId] = ()  # the memories that were in a reply's prompt
    recalled_facts: Sequence[FactId] = ()
    recalls_elsewhere: bool = True  # unless every recalled message is known to be in its thread
    learn: bool = False  # queue it for learning at once, since no turn will
    tool_results: str = field(default="", repr=False)
    file_key: str | None = None  # the platform's id for the file whose text this is
    file_message: MessageRef | None = None  # where the platform has that file
    file_id: FileId | None = None
    is_talk: bool = False  # `talk.add` stores these. With `learn`, it waits for a batch.
    is_followed: bool = False  # it is kept only because its channel is followed
    for_team: bool = False  # set it to `TeamMemory.includes(thread.ref)`; its facts inherit it


SELECT = """SELECT m.*, a.name AS speaker, a.key AS speaker_key,
        (SELECT name FROM rooms WHERE id = m.room_id) AS room_name
    FROM {} m JOIN accounts a ON a.id = m.account_id WHERE {}"""
# Leaves out all of a file's passages `m` but the first, which then stands for the file.
ONE_FOR_A_FILE = """(m.file_id IS NULL
    OR m.id = (SELECT min(id) FROM messages WHERE file_id = m.file_id))"""
# Discord's times can tie, and its keys cannot. What a message shows follows that message.
_NEWEST_FIRST = """said_at DESC,
    coalesce(key, (SELECT key FROM messages p WHERE p.id = m.parent_id)) DESC, id DESC"""
_INSERT = """
    INSERT INTO messages (
        thread_id, room_id, account_id, parent_id, said_at, from_bot, was_open, thread_only,
        file_id,
        channel, key, recalled_messages, recalled_facts, recalls_elsewhere, body, learn_after,
        file_message, tool_results, file_key, may_hold_secret, while_paused, is_context, for_team,
        is_talk, is_followed)
    SELECT %(thread)s, %(room)s, %(account)s, %(parent)s, %(said_at)s, %(from_bot)s, %(was_open)s,
        %(thread_only)s, %(file_id)s::bigint,
        %(channel)s::text, %(key)s::text, %(messages)s::bigint[],
        %(facts)s::bigint[], %(elsewhere)s, %(body)s, CASE WHEN %(learn)s THEN now() END,
        %(file_message)s::text, %(tool_results)s::bytea, %(file_key)s::text, %(has_secret)s,
        %(thread_only)s AND NOT %(from_bot)s AND (
            EXISTS (SELECT FROM accounts WHERE id = %(account)s AND paused)
            OR EXISTS (SELECT FROM messages WHERE id = %(parent)s AND while_paused)),
        %(is_context)s OR %(is_talk)s, %(for_team)s, %(is_talk)s, %(is_followed)s
    WHERE NOT EXISTS (SELECT FROM tombstones WHERE channel = %(channel)s AND key = %(key)s)
    ON CONFLICT (channel, key) DO NOTHING RETURNING id"""


async def add(conn: Connection, new: NewMessage) -> MessageId | None:
    """Store a message, unless it is stored already or was erased. Call it behind the fence.

    It is in no window and cannot be recalled until `enter_question` gives it a position.
    """
    message_id: MessageId | None = await conn.value(_INSERT, _values(conn, new))
    return message_id


async def add_many(conn: Connection, batch: Sequence[NewMessage]) -> list[MessageId | None]:
    """Store messages as `add` does."""
    if not batch:
        return []
    async with conn.raw.cursor() as cursor:
        await cursor.executemany(_INSERT, [_values(conn, new) for new in batch], returning=True)
        rows = [await result.fetchone() async for result in cursor.results()]
    return [row["id"] if row else None for row in rows]


async def append(conn: Connection, batch: Sequence[NewMessage]) -> list[MessageId | None]:
    """Store messages as `add` does, each at the end of its thread."""
    if ids := await add_many(conn, batch):
        await _give_positions(conn, "id = ANY(%s)", [list(filter(None, ids))])
    return ids


async def enter_context(
    conn: Connection, question: Message, fetched: Sequence[MessageId] = ()
) -> None:
    """Give the next positions to what was written before a question and is owed no answer.

    That is what was stored before it, and what has been `fetched` since, in the order it was said.
    """
    condition = """thread_id = %s AND (id < %s OR id = ANY(%s::bigint[]))
        AND NOT EXISTS (SELECT FROM turns WHERE message_id = m.id)"""
    params = [question.thread_id, question.id, list(fetched)]
    await _give_positions(conn, condition, params, _NEWEST_FIRST)
    if fetched:  # they may be older than the thread's talk
        await _put_in_order(conn, [question.thread_id])


async def enter_talk(conn: Connection, thread_ids: Sequence[ThreadId]) -> None:
    """Give positions to the talk in those of these locked threads that are owed no answer."""
    condition = """is_talk AND thread_id = ANY(%s)
        AND NOT EXISTS (SELECT FROM turns WHERE thread_id = m.thread_id)"""
    overtaken = await conn.column(
        f"""SELECT DISTINCT thread_id FROM messages m WHERE position IS NULL AND {condition}
            AND said_at <= (SELECT said_at FROM messages
                WHERE thread_id = m.thread_id AND position > 0 ORDER BY position DESC LIMIT 1)""",
        [list(thread_ids)],
    )
    await _give_positions(conn, condition, [list(thread_ids)], _NEWEST_FIRST)
    if overtaken:
        await _put_in_order(conn, overtaken)


async def _put_in_order(conn: Connection, thread_ids: Sequence[ThreadId]) -> None:
    """Sort threads by time, but only those that no turn has read: a window relies on positions."""
    await conn.execute(
        f"""WITH unread AS (
            SELECT id FROM unnest(%s::bigint[]) t (id) WHERE NOT EXISTS (
                SELECT FROM messages WHERE thread_id = t.id AND position > 0 AND NOT is_context)),
        ranked AS (
            SELECT id, thread_id, position,
                row_number() OVER (PARTITION BY thread_id ORDER BY {_NEWEST_FIRST}) AS by_time,
                row_number() OVER (PARTITION BY thread_id ORDER BY position DESC) AS by_position
            FROM messages m WHERE thread_id IN (TABLE unread) AND position IS NOT NULL)
        UPDATE messages m SET position = other.position
        FROM ranked own JOIN ranked other
            ON (other.thread_id, other.by_position) = (own.thread_id, own.by_time)
        WHERE m.id = own.id AND own.by_time <> own.by_position""",
        [list(thread_ids)],
    )


async def enter_question(conn: Connection, question: Message) -> None:
    """Give a question the next position in its thread. Call it behind the fence."""
    await _give_positions(conn, "id = %s", [question.id])


async def _give_positions(
    conn: Connection, condition: str, params: Params, newest_first: str = "id DESC"
) -> None:
    """Put the messages `m` that have no position yet at the ends of their threads, in order."""
    await conn.execute(
        f"""WITH waiting AS (
            SELECT id, thread_id,
                row_number() OVER (PARTITION BY thread_id ORDER BY {newest_first}) - 1 AS from_end
            FROM messages m WHERE position IS NULL AND {condition}),
        grown AS (
            UPDATE threads t SET last_position = last_position + added
            FROM (SELECT thread_id, count(*) AS added FROM waiting GROUP BY 1) counts
            WHERE t.id = counts.thread_id RETURNING t.id, last_position)
        UPDATE messages m SET position = last_position - from_end
        FROM waiting JOIN grown ON grown.id = waiting.thread_id WHERE m.id = waiting.id""",
        params,
    )


async def mark_declined(conn: Connection, question: Message) -> None:
    """Keep a question and its files out of all later prompts. They stay stored."""
    await conn.execute(
        """UPDATE messages SET declined = true, thread_only = true
        WHERE id = %(id)s OR parent_id = %(id)s AND NOT from_bot""",
        {"id": question.id},
    )


async def follows_declined(conn: Connection, question: Message) -> bool:
    """Say whether the message before a question and its files was declined."""
    return bool(
        await conn.value(
            """SELECT declined FROM messages
            WHERE thread_id = %s AND position < %s AND parent_id IS DISTINCT FROM %s
            ORDER BY position DESC LIMIT 1""",
            [question.thread_id, question.position, question.id],
        )
    )


async def mark_earlier_declined(conn: Connection, question: Message) -> int:
    """Keep what came before a question out of its thread's window, and count the messages."""
    return await conn.execute(
        """UPDATE messages SET declined = true WHERE thread_id = %s AND position < %s
            AND NOT declined AND parent_id IS DISTINCT FROM %s""",
        [question.thread_id, question.position, question.id],
    )


async def keep_to_thread(conn: Connection, message_id: MessageId) -> None:
    """Keep a message from being learned, or recalled in another thread."""
    await conn.execute(
        """UPDATE messages SET thread_only = true,
            while_paused = while_paused OR (SELECT paused FROM accounts WHERE id = account_id)
        WHERE id = %s""",
        [message_id],
    )


async def keep_from_team(conn: Connection, message_id: MessageId) -> None:
    """Keep a message, and the facts that are learned from it from now on, out of team memory."""
    await conn.execute("UPDATE messages SET for_team = false WHERE id = %s", [message_id])


async def narrow_to_room(conn: Connection, message_id: MessageId) -> None:
    """Let a message count as open only if its room still is, or the next lookup finds it so."""
    await conn.execute(
        """UPDATE messages m SET was_open = (kind = 'open') FROM rooms r
        WHERE m.id = %s AND r.id = room_id AND was_open IS NOT FALSE
            AND kind IS DISTINCT FROM 'open'""",
        [message_id],
    )


async def keep_as_context(conn: Connection, message_id: MessageId) -> None:
    """Keep a message to its thread, as one that was owed no answer."""
    await keep_to_thread(conn, message_id)
    await conn.execute("UPDATE messages SET is_context = true WHERE id = %s", [message_id])


async def make_question(conn: Connection, new: NewMessage) -> MessageId | None:
    """Turn a stored message that was only context into a question, which has no position yet."""
    message_id: MessageId | None = await conn.value(
        """UPDATE messages SET is_context = false, position = NULL,
            thread_id = CASE WHEN is_talk THEN %(thread)s ELSE thread_id END,
            is_talk = false, is_followed = false, batch_after = NULL,
            thread_only = %(thread_only)s OR while_paused, was_open = was_open AND %(was_open)s,
            for_team = for_team AND %(for_team)s
        WHERE channel = %(channel)s AND key = %(key)s AND is_context AND NOT EXISTS (
            SELECT FROM tombstones WHERE channel = %(channel)s AND key = %(key)s)
        RETURNING id""",
        _values(conn, new),
    )
    return message_id


async def select(conn: Connection, condition: str, params: Params = None) -> list[Message]:
    """Read the messages `m` that meet a condition, which may end in ORDER BY and LIMIT."""
    rows = await conn.rows(SELECT.format("messages", condition), params)
    return [from_row(conn, row) for row in rows]


async def get_many(conn: Connection, ids: Iterable[MessageId]) -> list[Message]:
    return await select(conn, "m.id = ANY(%s) ORDER BY m.id", [list(ids)])


async def visible(conn: Connection, audience: Audience, ids: Iterable[MessageId]) -> list[Message]:
    """Read those of these that an audience may have."""
    condition = f"m.id = ANY(%(ids)s::bigint[]) AND {visible_messages(audience)}"
    return await select(conn, condition, audience_params(audience, ids=list(ids)))


async def get(conn: Connection, message_id: MessageId) -> Message | None:
    return next(iter(await select(conn, "m.id = %s", [message_id])), None)


async def find(conn: Connection, ref: MessageRef) -> Message | None:
    found = await select(conn, "m.channel = %s AND m.key = %s", [ref.channel, ref.key])
    return next(iter(found), None)


async def reply_to(conn: Connection, question_id: MessageId) -> Message | None:
    found = await select(conn, "m.parent_id = %s AND m.from_bot", [question_id])
    return next(iter(found), None)


async def latest(conn: Connection, thread_id: ThreadId, after: int, limit: int) -> list[Message]:
    """Read the last of a thread's messages after a position, oldest first."""
    condition = f"""m.thread_id = %s AND m.position > %s AND {ONE_FOR_A_FILE}
        ORDER BY m.position DESC LIMIT %s"""
    return (await select(conn, condition, [thread_id, after, limit]))[::-1]


async def tombstone(conn: Connection, refs: Iterable[MessageRef]) -> int:
    """Keep these messages from ever being stored again, and count the new tombstones."""
    gone = list(refs)
    return await conn.execute(
        "INSERT INTO tombstones SELECT unnest(%s::text[]), unnest(%s::text[])"
        " ON CONFLICT DO NOTHING",
        [[ref.channel for ref in gone], [ref.key for ref in gone]],
    )


def _values(conn: Connection, new: NewMessage) -> dict[str, object]:
    return {
        "thread": new.thread.id,
        "room": new.thread.room_id,
        "account": new.account_id,
        "parent": new.parent_id,
        "file_id": new.file_id,
        "said_at": new.said_at,
        "from_bot": new.from_bot,
        "was_open": new.was_open,
        "thread_only": new.thread_only,
        "is_context": new.is_context,
        "is_talk": new.is_talk,
        "is_followed": new.is_followed,
        "for_team": new.for_team,
        "channel": new.ref and new.ref.channel,
        "key": new.ref and new.ref.key,
        "messages": list(new.recalled_messages) or None,
        "facts": list(new.recalled_facts) or None,
        "elsewhere": new.recalls_elsewhere,
        "body": conn.cipher.encrypt(clean(new.text)),
        "learn": new.learn,
        "file_message": new.file_message and f"{new.file_message.channel}/{new.file_message.key}",
        "file_key": new.file_key,
        "has_secret": bool(find_secrets(new.text) or find_secrets(new.tool_results)),
        "tool_results": conn.cipher.encrypt(clean(new.tool_results)) if new.tool_results else None,
    }


def from_row(conn: Connection, row: DictRow) -> Message:
    text = conn.decrypt(row["body"])
    return Message(
        id=row["id"],
        thread_id=row["thread_id"],
        room_id=row["room_id"],
        account_id=row["account_id"],
        speaker=conn.decrypt(row["speaker"]) or row["speaker_key"],
        from_bot=row["from_bot"],
        text=text,
        said_at=row["said_at"],
        position=row["position"],
        revision=row["revision"],
        was_open=row["was_open"],
        thread_only=row["thread_only"],
        parent_id=row["parent_id"],
        ref=MessageRef(row["channel"], row["key"]) if row["key"] is not None else None,
        tool_results=conn.decrypt(row["tool_results"]),
        declined=row["declined"],
        is_talk=row["is_talk"],
        file=row["file_id"] and place_of(row["file_id"], text),
        for_team=row["for_team"],
        room_name=conn.decrypt(row["room_name"]),
    )
