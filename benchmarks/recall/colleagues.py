"""Team memory: recall for someone who took part in no conversation, and asks in another channel."""

import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median

from benchmarks.recall.sets import Conversation, store
from rapport_memory.db import accounts
from rapport_memory.db.database import Database
from rapport_memory.local import local_room
from rapport_memory.models.embedder import Embedder
from rapport_memory.models.embedding_cache import CachedEmbedder
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Query
from rapport_memory.records import Audience
from rapport_memory.refs import AccountRef, RoomKind
from rapport_memory.team import TeamMemory

OWN_ROOM, SIXTH_ROOM = "A speaker, in its own channel alone", "An outsider, in a sixth channel"


async def run(db: Database, embedder: Embedder, conversations: Sequence[Conversation]) -> None:
    """Store each conversation as an open channel, whose speakers have accounts of their own."""
    embeddings = Embeddings(CachedEmbedder(embedder))
    index, recall = Index(db, embeddings), Recall(db, embeddings)
    channels = [await store(db, index, each, kind=RoomKind.OPEN) for each in conversations]
    async with db.connection() as conn:
        account = await accounts.ensure(conn, AccountRef.parse("outsider"))
        room = await local_room(conn, account, "open:sixth")
        await conn.execute("ANALYZE")
    outsider = Audience(account, room, team=TeamMemory(is_on=True))

    shares: dict[tuple[str, str], list[float]] = defaultdict(list)
    seconds: dict[str, list[float]] = defaultdict(list)
    for stored in channels:
        conversation = stored.conversation
        for number, question in enumerate(conversation.questions):
            evidence = stored.evidence(question)
            rows = [
                "all",
                conversation.name,
                *["held out"] * (not conversation.is_tuned_on(number)),
            ]
            for column, audience in ((OWN_ROOM, stored.audience), (SIXTH_ROOM, outsider)):
                query = Query(audience, question["question"], now=conversation.end)
                started = time.perf_counter()
                found = [hit.message.id for hit in await recall.search(query, 10) if hit.message]
                seconds[column].append(time.perf_counter() - started)
                for row in rows:
                    shares[row, column].append(len(evidence.intersection(found)) / len(evidence))

    print(f"\n| Recall@10 | Questions | {OWN_ROOM} | {SIXTH_ROOM} |\n|---|---|---|---|")
    for row in sorted({row for row, _ in shares}):
        own, sixth = shares[row, OWN_ROOM], shares[row, SIXTH_ROOM]
        print(f"| {row} | {len(own)} | {fmean(own):.3f} | {fmean(sixth):.3f} |")
    ratio = median(seconds[SIXTH_ROOM]) / median(seconds[OWN_ROOM])
    print(f"\nThe outsider's median search takes {ratio:.1f} times as long.")
