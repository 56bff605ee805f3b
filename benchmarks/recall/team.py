"""A team's database: the public conversations among made-up messages, with the indexes built."""

import time
from dataclasses import dataclass

from benchmarks.recall.filler import Filler
from benchmarks.recall.sets import Conversation, Stored, store
from rapport_memory.db import accounts, index_builds, rooms
from rapport_memory.db.database import Database
from rapport_memory.db.search_index import SearchTable
from rapport_memory.recall.index import Index
from rapport_memory.refs import AccountRef, Platform, RoomKind, RoomRef, SpaceRef

PEOPLE = 200
TEAM = ("conv-26", "conv-41", "conv-43")  # in the room that holds the filler
DEPARTMENT, DEPARTMENT_SHARE = "conv-47", 0.04  # in a room with so much as the team's
OUTSIDER = "conv-49"  # alone in its room


@dataclass(frozen=True)
class Team:
    db: Database
    stored: dict[str, Stored]
    build_seconds: float


async def fill(db: Database, index: Index, conversations: list[Conversation], size: int) -> Team:
    """Store all conversations, and fill the team's room up to `size` messages."""
    stored = {
        each.name: await store(db, index, each, "team" if each.name in TEAM else "")
        for each in conversations
    }
    async with db.connection() as conn:
        filler = await Filler.of(conn)
        for number in range(PEOPLE):
            await accounts.ensure(conn, AccountRef(Platform.LOCAL, "", f"person{number}"))
        people = await conn.column("SELECT id FROM accounts")
        for name, wanted in (("team", size), (DEPARTMENT, int(size * DEPARTMENT_SHARE))):
            ref = RoomRef(SpaceRef(Platform.LOCAL), name)
            room = await rooms.ensure(conn, ref, kind=RoomKind.CLOSED)
            real = await conn.execute("SELECT FROM messages WHERE room_id = %s", [room.id])
            await filler.fill(conn, room.id, people, wanted - real)
        await conn.execute("VACUUM ANALYZE")
        started, width = time.perf_counter(), filler.vectors.shape[1]
        await index_builds.build(conn, SearchTable.MESSAGES, filler.embedder, width, from_rows=1)
    return Team(db, stored, time.perf_counter() - started)
