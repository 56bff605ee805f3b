"""Who speaks, in which room and thread: what each message needs, read in one round trip."""

from dataclasses import dataclass

from psycopg.rows import DictRow

from rapport_memory.db import accounts, messages, rooms, threads, turns
from rapport_memory.db.database import Connection
from rapport_memory.db.turns import PendingTurn
from rapport_memory.ids import ThreadId
from rapport_memory.records import Account, Message, Room, Thread
from rapport_memory.refs import AccountRef, ThreadRef

_BY_ADDRESS = (accounts.FIND, rooms.FIND, threads.FIND)
_OF_TURN = (
    accounts.SELECT + "id = (SELECT account_id FROM turn)",
    "SELECT * FROM rooms WHERE id = (SELECT room_id FROM threads WHERE id = %(thread)s)",
    threads.SELECT + "t.id = %(thread)s",
    messages.SELECT.format("messages", "m.id = (SELECT message_id FROM turn)"),
)


@dataclass(frozen=True)
class TurnContext:
    speaker: Account
    room: Room
    thread: Thread
    question: Message | None = None


async def ensure(
    conn: Connection,
    author: AccountRef,
    name: str,
    time_zone: str | None,
    place: ThreadRef,
    room_name: str,
) -> TurnContext:
    """Find or create each part, and keep names and the time zone current where they are given."""
    address = accounts.address(author) | threads.address(place)
    known = _scene(conn, *await conn.one_of_each(_BY_ADDRESS, address))
    if (
        known
        and accounts.is_current(known.speaker, name, time_zone)
        and rooms.is_current(known.room, room_name)
    ):
        return known
    speaker = await accounts.ensure(conn, author, name, time_zone)
    room = await rooms.ensure(conn, place.room, room_name)
    return TurnContext(speaker, room, await threads.ensure(conn, room, place.channel, place.key))


async def begin_next(
    conn: Connection, thread_id: ThreadId
) -> tuple[PendingTurn, TurnContext] | None:
    """Count an attempt at a thread's next turn, and read it with its scene."""
    turn, *rows = await conn.one_of_each(
        ("TABLE turn", *_OF_TURN), {"thread": thread_id}, f"WITH turn AS ({turns.BEGIN_NEXT})"
    )
    scene = _scene(conn, *rows)
    return (turns.from_row(conn, turn), scene) if turn and scene else None


async def of_turn(conn: Connection, turn: PendingTurn) -> TurnContext | None:
    """Read a turn's scene, unless its thread has been erased."""
    ids = {"account": turn.account_id, "thread": turn.thread_id, "question": turn.message_id}
    given = "WITH turn (account_id, message_id) AS (SELECT %(account)s, %(question)s::bigint)"
    return _scene(conn, *await conn.one_of_each(_OF_TURN, ids, given))


def _scene(conn: Connection, *rows: DictRow | None) -> TurnContext | None:
    speaker, room, thread, *question = rows
    if not (speaker and room and thread):
        return None
    return TurnContext(
        accounts.from_row(conn, speaker),
        rooms.from_row(conn, room),
        threads.from_row(thread),
        *(messages.from_row(conn, row) for row in question if row),
    )
