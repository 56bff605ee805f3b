"""Made-up messages by the hundred thousand, each with a vector and terms of its own.

Embedding so many would take hours, and copies would flatter an index. So each is a blend of three
real texts, one of which sets its session's subject: the sum of their vectors, with noise that is
spread as real vectors are, and a draw from their terms.
"""

import struct
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, RoomId
from rapport_memory.recall.text_features import TextFlag

SESSION = 20  # messages
SESSIONS_OF_A_LONG_THREAD = 50
REPLIES = 0.05  # the bot's share of the messages. Each has two chunks.
TERMS_OF_EACH_PARENT = 5
BATCH = 10_000
START, SPAN = datetime(2022, 3, 1, tzinfo=UTC), timedelta(days=680)  # that of the conversations
_BINARY_COPY = b"PGCOPY\n\xff\r\n\0" + struct.pack(">ii", 0, 0)
_COLUMNS = """id, thread_id, room_id, account_id, said_at, position, revision, from_bot, was_open,
    thread_only"""


@dataclass(frozen=True)
class Filler:
    """The real texts to blend, as parallel sequences with a row for each chunk."""

    embedder: int
    vectors: NDArray[np.float32]
    terms: list[NDArray[np.uint32]]
    traits: list[int]
    random: np.random.Generator

    @classmethod
    async def of(cls, conn: Connection) -> Self:
        """Take the texts that are stored and indexed."""
        rows = await conn.rows(
            """SELECT c.embedder, vector::real[], terms, traits
            FROM message_chunks c JOIN message_search USING (id) WHERE length(terms) > 0
            ORDER BY id, place"""
        )
        return cls(
            rows[0]["embedder"],
            np.array([row["vector"] for row in rows], np.float32),
            [np.frombuffer(row["terms"], np.uint32) for row in rows],
            [row["traits"] & ~TextFlag.FROM_BOT.value for row in rows],
            np.random.default_rng(0),
        )

    async def fill(
        self, conn: Connection, room: RoomId, people: list[AccountId], size: int
    ) -> None:
        """Add messages to a room: half in threads of one session, half in threads of many."""
        await conn.execute("SET session_replication_role = replica")  # runs no trigger
        for start in range(0, size, BATCH):
            await self._add(conn, room, people, min(BATCH, size - start))
        await conn.execute("RESET session_replication_role")

    async def _add(
        self, conn: Connection, room: RoomId, people: list[AccountId], size: int
    ) -> None:
        random, sessions = self.random, size // SESSION + 1
        first = await conn.value("SELECT nextval('messages_id_seq')")
        await conn.execute("SELECT setval('messages_id_seq', %s)", [first + size])
        threads = await conn.column(
            """INSERT INTO threads (room_id, channel, key)
            SELECT %s, 'filler', %s::bigint + n FROM generate_series(1, %s::int) n RETURNING id""",
            [room, first, sessions],
        )
        starts = np.sort(random.random(sessions))
        parents = random.integers(len(self.vectors), size=(size, 3))
        parents[:, 0] = parents[np.arange(size) // SESSION * SESSION, 0]
        from_bot, authors = random.random(size) < REPLIES, random.choice(people, size).tolist()

        rows, positions = [], dict.fromkeys(threads, 0)
        for at, own in enumerate(parents):
            session, place = divmod(at, SESSION)
            long_thread = session % (sessions // SESSIONS_OF_A_LONG_THREAD // 2 + 1) * 2 + 1
            thread = threads[long_thread % sessions if session % 2 else session]
            positions[thread] += 1
            said_at = START + SPAN * starts[session] + timedelta(minutes=place)
            drawn = (random.permutation(self.terms[each])[:TERMS_OF_EACH_PARENT] for each in own)
            terms = np.unique(np.concatenate(list(drawn))).tobytes()
            traits = self.traits[own[0]] | TextFlag.FROM_BOT.value * bool(from_bot[at])
            row = (first + at, thread, room, authors[at], said_at, positions[thread], 0)
            rows.append(((*row, bool(from_bot[at]), False, False), terms, traits))
        async with conn.raw.cursor() as cursor:
            async with cursor.copy(f"COPY messages ({_COLUMNS}, body) FROM STDIN") as copy:
                for row, terms, _ in rows:
                    await copy.write_row((*row, conn.cipher.encrypt(terms.hex(" ", 4))))
            search = f"COPY message_search ({_COLUMNS}, terms, traits, embedder) FROM STDIN"
            async with cursor.copy(search) as copy:
                for row, terms, traits in rows:
                    await copy.write_row((*row, terms, traits, self.embedder))
            async with cursor.copy("COPY message_chunks FROM STDIN (FORMAT binary)") as copy:
                await copy.write(
                    _BINARY_COPY + self._chunks(first, parents, from_bot) + b"\xff\xff"
                )

    def _chunks(self, first: int, parents: NDArray[np.int64], from_bot: NDArray[np.bool_]) -> bytes:
        """Blend the vectors, and write their rows in the binary form of COPY."""
        messages = np.repeat(np.arange(len(parents)), 1 + from_bot)
        centred, width = self.vectors - self.vectors.mean(axis=0), self.vectors.shape[1]
        spread = np.linalg.cholesky(np.cov(centred.T) + 1e-9 * np.eye(width)).astype(np.float32)
        noise = self.random.standard_normal((len(messages), width), np.float32) @ spread.T
        subject, second, third = parents[messages].T
        blend = self.vectors[subject] + 0.8 * (centred[second] + centred[third] + noise)
        blend /= np.linalg.norm(blend, axis=1, keepdims=True)
        places = np.diff(messages, prepend=-1) == 0
        # Each field follows its length, and a vector begins with its width.
        fields = [
            (">i2", 4),
            *((">i4", 8), (">i8", first + messages)),
            *((">i4", 4), (">i4", places)),
            *((">i4", 4), (">i4", self.embedder)),
            *((">i4", 4 + 2 * width), (">i2", width), (">i2", 0), (f"({width},)>f2", blend)),
        ]
        rows = np.zeros(len(messages), [(f"f{at}", kind) for at, (kind, _) in enumerate(fields)])
        for at, (_, values) in enumerate(fields):
            rows[f"f{at}"] = values
        return rows.tobytes()
