"""The stored rows that a message or a turn belongs to."""

from dataclasses import dataclass

from rapport_memory.db import accounts, messages, rooms, threads
from rapport_memory.db.database import Connection
from rapport_memory.db.turns import PendingTurn
from rapport_memory.records import Account, Message, Room, Thread
from rapport_memory.refs import AccountRef, ThreadRef


@dataclass(frozen=True)
class TurnContext:
    """What a worker reads first. The graph's own context, `Turn`, is made from it."""

    speaker: Account
    room: Room
    thread: Thread
    question: Message | None = None  # None for a command, and once the question is erased


async def ensure(
    conn: Connection,
    author: AccountRef,
    name: str,
    time_zone: str | None,
    place: ThreadRef,
    room_name: str,
) -> TurnContext:
    """Find or create each row, and keep names and the time zone current where they are given."""
    speaker = await accounts.ensure(conn, author, name, time_zone)
    room = await rooms.ensure(conn, place.room, room_name)
    return TurnContext(speaker, room, await threads.ensure(conn, room, place.channel, place.key))


async def of_turn(conn: Connection, turn: PendingTurn) -> TurnContext | None:
    """Read a turn's rows, or return None if its thread has been erased."""
    # The thread comes first, so that its erasure count is older than all else that the turn reads.
    thread = await threads.get(conn, turn.thread_id)
    room = thread and await rooms.find(conn, thread.ref.room)
    if not (thread and room):
        return None
    question = await messages.get(conn, turn.message_id) if turn.message_id else None
    return TurnContext(await accounts.get(conn, turn.account_id), room, thread, question)
