"""Follow erased words into the bot's replies: the stored ones first, then those that arrive."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from rapport_memory.db import provenance
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.provenance import StoredReply
from rapport_memory.forgetting.exposure import Origins, RoomReplay
from rapport_memory.forgetting.pages import pages
from rapport_memory.forgetting.repeats import ErasedWords
from rapport_memory.forgetting.sentence_vectors import SentenceVectors
from rapport_memory.forgetting.vocabulary import Vocabulary
from rapport_memory.ids import MessageId, RoomId

USUAL_TEXTS, USUAL_CHARACTERS = 1000, 1000  # of a room's talk, which shows what is rare in it
IDS_A_QUERY = 500


class Tracer:
    """Finds the sentences that replies must lose for some words. It changes nothing.

    `going` has the messages that are erased whole, and `reaches` says which rooms to read.
    """

    def __init__(
        self,
        db: Database,
        erased: Collection[ErasedWords],
        meanings: SentenceVectors,
        going: Collection[MessageId],
        reaches: Callable[[RoomId], bool],
    ) -> None:
        self._db, self._erased, self._meanings = db, erased, meanings
        self._going, self._reaches = going, reaches
        self._origins = Origins(erased)
        self._replays: dict[RoomId, RoomReplay] = {}
        self._mark = MessageId(0)  # every reply up to this one has been judged
        self._seen: set[MessageId] = set()  # and so have these
        self.rooms = {words.room_id for words in erased}  # where the words are, or have been heard

    async def read(self) -> None:
        """Judge the replies that are stored, and hold no lock meanwhile."""
        # Ids are not committed in order. Once the fence has been taken, the earlier ones all are.
        async with self._db.erasing(*self.rooms) as conn:
            self._mark = await provenance.newest_id(conn)
        starts = await self._starts()
        if not starts.keys() <= self.rooms:
            self.rooms |= starts.keys()
            async with self._db.erasing(*self.rooms):
                pass
        for room_id in sorted(filter(self._reaches, starts)):
            async with self._db.connection() as conn:
                ids = await provenance.reply_ids(conn, room_id, starts[room_id], self._mark)
            if ids:
                await self._start_replay(room_id, starts[room_id])
            async for page in pages(ids):
                async with self._db.connection() as conn:
                    replies = await provenance.replies(conn, page)
                await self._judge(room_id, replies, may_embed=True)

    async def catch_up(self) -> None:
        """Judge the replies that were recorded since, and hold no lock meanwhile."""
        async with self._db.connection() as conn:
            new = await self._new(conn)
        for room_id, replies in groupby(new, lambda reply: reply.room_id):
            self.rooms.add(room_id)
            if room_id not in self._replays:
                await self._start_replay(room_id, self._mark)
            await self._judge(room_id, list(replies), may_embed=True)
        self._seen.update(reply.id for reply in new)

    async def finish(self, conn: Connection) -> bool:
        """Judge the last few replies behind the fence of `rooms`, by their words alone.

        Return false if one is in a room that has not been read: `catch_up` and try again.
        """
        mark, new = await provenance.newest_id(conn), await self._new(conn)
        if any(reply.room_id not in self._replays for reply in new):
            return False
        for room_id, replies in groupby(new, lambda reply: reply.room_id):
            await self._judge(room_id, list(replies), may_embed=False)
        self._mark = mark
        self._seen = {each for each in self._seen.union(r.id for r in new) if each > mark}
        return True

    def take_lost(self) -> list[tuple[StoredReply, set[str]]]:
        """Hand over the sentences that were found since the last call, by reply."""
        found = [each for replay in self._replays.values() for each in replay.lost.items()]
        for replay in self._replays.values():
            replay.lost = {}
        return found

    async def _starts(self) -> dict[RoomId, MessageId]:
        """Find, for each room, the first message or reply that held the words."""
        firsts = [(words.room_id, words.source[0]) for words in self._erased if words.source]
        async for message_ids in pages(list(self._origins.by_message), IDS_A_QUERY):
            async with self._db.connection() as conn:
                firsts += await provenance.first_recalls(conn, message_ids, [])
        async for fact_ids in pages(list(self._origins.by_fact), IDS_A_QUERY):
            async with self._db.connection() as conn:
                firsts += await provenance.first_recalls(conn, [], fact_ids)
        return dict(sorted(firsts, reverse=True))

    async def _new(self, conn: Connection) -> list[StoredReply]:
        found = await provenance.replies_after(conn, self._mark, self._seen)
        reached = self.rooms | {r.room_id for r in found if any(self._origins.recalled_by(r))}
        reached = set(filter(self._reaches, reached))
        return sorted((r for r in found if r.room_id in reached), key=lambda r: (r.room_id, r.id))

    async def _start_replay(self, room_id: RoomId, start: MessageId) -> None:
        vocabulary = Vocabulary()
        async with self._db.connection() as conn:
            ids = await provenance.usual_talk(conn, room_id, start, 2 * USUAL_TEXTS)
        staying = [id for id in ids if id not in self._going and id not in self._origins.by_message]
        async for page in pages(staying[:USUAL_TEXTS]):
            async with self._db.connection() as conn:
                texts = await provenance.texts(conn, page)
            await asyncio.to_thread(vocabulary.learn, [text[:USUAL_CHARACTERS] for text in texts])
        self._replays[room_id] = RoomReplay(self._origins, vocabulary, self._meanings, self._going)

    async def _judge(
        self, room_id: RoomId, replies: Sequence[StoredReply], *, may_embed: bool
    ) -> None:
        advance = self._replays[room_id].advance
        while replies := await asyncio.to_thread(advance, replies, may_embed=may_embed):
            await self._meanings.load()
