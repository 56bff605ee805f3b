"""The one local space, whose rooms the command line names: `dm`, or KIND:NAME."""

from rapport_memory.db import rooms
from rapport_memory.db.database import Connection
from rapport_memory.errors import RapportError
from rapport_memory.records import Account, Room
from rapport_memory.refs import Platform, RoomKind, RoomRef, SpaceRef

LOCAL_SPACE = SpaceRef(Platform.LOCAL)


def kind_of(room: str) -> RoomKind:
    kind, _, name = room.partition(":")
    if room == "dm":
        return RoomKind.DIRECT
    if kind in ("open", "closed", "external") and name.strip():
        return RoomKind(kind)
    raise RapportError("That is not a room. Give dm, open:NAME, closed:NAME or external:NAME.")


async def local_room(conn: Connection, account: Account, room: str) -> Room:
    """Find or create a room. Its kind is part of its name, and so never changes."""
    kind = kind_of(room)
    if kind is RoomKind.DIRECT:
        return await rooms.ensure(conn, RoomRef.direct(account.ref))
    return await rooms.ensure(conn, RoomRef(LOCAL_SPACE, room), room.partition(":")[2], kind)
