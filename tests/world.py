"""People, rooms and words, put straight into the database.

A person is a name or an `AccountRef`. A room is "dm" or KIND:NAME, in the person's own space
unless `space` names another.
"""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

from cryptography.exceptions import InvalidTag

from rapport_memory.db import accounts, facts, messages, rooms, threads
from rapport_memory.records import Audience
from rapport_memory.refs import AccountRef, MessageRef, RoomKind, RoomRef, SpaceRef


class World:
    def __init__(self, db):
        self.db = db
        self._keys = count(1)

    async def account(self, person):
        ref = AccountRef.parse(person) if isinstance(person, str) else person
        async with self.db.connection() as conn:
            return await accounts.ensure(conn, ref, ref.user)

    async def audience(self, person, room="dm", space=None):
        account = await self.account(person)
        async with self.db.connection() as conn:
            if room == "dm":
                return await accounts.direct_audience(conn, account)
            space = space or SpaceRef(account.ref.platform, account.ref.tenant)
            kind = RoomKind(room.partition(":")[0])
            return Audience(account, await rooms.ensure(conn, RoomRef(space, room), room, kind))

    async def say(self, person, text, room="dm", thread="", at=None, space=None, **fields):
        """Store a message, as after its turn. `fields` are those of `NewMessage`."""
        audience = await self.audience(person, room, space)
        channel = f"channel{audience.room.id}"
        async with self.db.fenced() as conn:
            new = messages.NewMessage(
                await threads.ensure(conn, audience.room, channel, thread),
                audience.speaker.id,
                text,
                at or datetime.now(UTC),
                MessageRef(channel, f"m{next(self._keys)}"),
                **{"was_open": audience.kind is RoomKind.OPEN} | fields,
            )
            [message_id] = await messages.append(conn, [new])
            return await messages.get(conn, message_id)

    async def reply(self, question, text, **fields):
        async with self.db.fenced() as conn:
            new = messages.NewMessage(
                await threads.get(conn, question.thread_id),
                question.account_id,
                text,
                question.said_at,
                from_bot=True,
                parent_id=question.id,
                **fields,
            )
            [message_id] = await messages.append(conn, [new])
            return await messages.get(conn, message_id)

    async def fact(self, source, text=None, quote=None, repeats=None, replaces=None, **fields):
        """Store a fact learned from a message. `fields` are those of `NewFact`."""
        related = repeats or replaces
        new = facts.NewFact(
            source.account_id,
            source.room_id,
            source.id,
            text or source.text,
            quote or source.text,
            source.said_at,
            source.was_open,
            topic=related and related.topic,
            claim=repeats and repeats.claim,
            **fields,
        )
        async with self.db.fenced() as conn:
            return await facts.add(conn, new)

    async def link(self, first, second):
        ids = sorted([(await self.account(person)).id for person in (first, second)])
        async with self.db.connection() as conn:
            await conn.execute("INSERT INTO links VALUES (%s, %s)", ids)

    async def current(self, person, room="dm", space=None):
        """The texts of the facts that hold for someone in a room."""
        audience = await self.audience(person, room, space)
        async with self.db.connection() as conn:
            return [fact.text for fact in await facts.current(conn, audience)]

    async def dump(self, decrypted=True):
        """Every value in every table, as text."""
        values = []
        async with self.db.connection() as conn:
            tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'"
            for table in await conn.column(tables):
                cursor = await conn.raw.execute(f"TABLE {table}")
                values += [value async for row in cursor for value in row.values()]
        return "\n".join(self._readable(value, decrypted) for value in values)

    def _readable(self, value, decrypted):
        if not isinstance(value, bytes):
            return str(value)
        if decrypted:
            with suppress(InvalidTag, ValueError):  # a vector, a hash or the wrapped key
                value = self.db.cipher.decrypt_bytes(value)
        return value.decode(errors="replace")
