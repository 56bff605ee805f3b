"""What admins have told the bot to do, in a channel or throughout a space."""

from dataclasses import dataclass

from rapport_memory.db import rooms
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.db.database import Connection
from rapport_memory.refs import Platform, RoomKind, RoomRef, SpaceRef, ThreadRef


@dataclass(frozen=True, repr=False)
class Instructions:
    space: str = ""
    channel: str = ""


def channel_of(thread: ThreadRef) -> RoomRef | None:
    """Name the channel whose instructions a thread gets. A private thread gets its parent's."""
    if thread.room.is_direct:
        return None
    is_local = thread.platform is Platform.LOCAL
    return thread.room if is_local else RoomRef(thread.room.space, thread.channel)


async def read(conn: Connection, thread: ThreadRef, *, is_inside: bool) -> Instructions:
    """Read those of a thread's channel and, for readers who are all inside it, of its space."""
    channel = channel_of(thread)
    keys = [NOTES_KEY] * is_inside + ([channel.key] if channel else [])
    rows = await conn.rows(
        """SELECT key, body FROM instructions JOIN rooms ON id = room_id
        WHERE space = %s AND key = ANY(%s)""",
        [str(thread.room.space), keys],
    )
    texts = {row["key"]: conn.decrypt(row["body"]) for row in rows}
    return Instructions(texts.get(NOTES_KEY, ""), texts.get(channel.key, "") if channel else "")


async def write(conn: Connection, place: RoomRef | SpaceRef, text: str) -> None:
    """Replace a channel's or a space's instructions. No text clears them."""
    if isinstance(place, SpaceRef):
        room = await rooms.ensure(conn, RoomRef(place, NOTES_KEY), kind=RoomKind.CLOSED)
    else:
        room = await rooms.ensure(conn, place)
    if text:
        await conn.execute(
            """INSERT INTO instructions VALUES (%s, %s)
            ON CONFLICT (room_id) DO UPDATE SET body = excluded.body""",
            [room.id, conn.cipher.encrypt(text)],
        )
    else:
        await conn.execute("DELETE FROM instructions WHERE room_id = %s", [room.id])
