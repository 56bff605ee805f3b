"""A space's notes, stored as the facts of a placeholder account in a placeholder room."""

from rapport_memory.db import accounts, facts, rooms
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.db.database import Connection
from rapport_memory.records import Audience, Fact
from rapport_memory.refs import AccountRef, RoomKind, RoomRef, SpaceRef


async def author(conn: Connection, space: SpaceRef) -> Audience:
    """Give the placeholder that writes a space's notes, so that they outlast their admin."""
    account = await accounts.ensure(conn, AccountRef(space.platform, space.key, NOTES_KEY))
    room = await rooms.ensure(conn, RoomRef(space, NOTES_KEY), kind=RoomKind.CLOSED)
    return Audience(account, room)


async def current(conn: Connection, space: SpaceRef) -> dict[int, Fact]:
    """Read the newest version of each note, by its topic."""
    versions = await facts.select(
        conn,
        "f.room_id = (SELECT id FROM rooms WHERE (space, key) = (%s, %s))",
        [str(space), NOTES_KEY],
    )
    return {note.topic: note for note in versions}
