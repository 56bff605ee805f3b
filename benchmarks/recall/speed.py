"""The time of one recall, beside embedding the query and a bare exact pgvector top 10.

Every person's messages are the public sets' texts over again, with those texts' real terms and
vectors, so that 100,000 need not be embedded. People's rows are interleaved in two ways.
"""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from statistics import median

import orjson

from benchmarks.recall.sets import read_conversations, store, throwaway_database
from rapport_memory.audience import Audience
from rapport_memory.db import accounts, rooms
from rapport_memory.db.database import Connection, Database
from rapport_memory.models.embedder import Embedder, Vectors
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Query
from rapport_memory.refs import AccountRef, Platform, RoomRef

SIZES = (1_000, 10_000)
OTHERS = 89_000
MESSAGES_OF_ANOTHER = 100
THREAD_LENGTH = 20
QUESTIONS = 150
# How many of a person's rows lie side by side. People mostly talk at different times.
LAYOUTS = {"by thread": THREAD_LENGTH, "one by one": 1}

Timed = Callable[[str], Awaitable[object]]

_FILL = f"""
    CREATE TEMPORARY TABLE samples AS SELECT row_number() OVER (ORDER BY id) - 1 AS sample,
        body, s.from_bot, traits, preference, embedder, terms, vectors
        FROM message_search s JOIN messages USING (id);
    TRUNCATE threads CASCADE;
    INSERT INTO threads (room_id, channel, key)
        SELECT room_id, 'bench', part FROM people,
        generate_series(0, (size - 1) / {THREAD_LENGTH}) part;
    CREATE TEMPORARY TABLE plan AS SELECT
        row_number() OVER (ORDER BY (n / run + offset_in_time) * run / size, n) AS id,
        account_id, room_id,
        (n / {THREAD_LENGTH})::text AS key, n % {THREAD_LENGTH} + 1 AS position,
        now() - interval '365 days' * (1 - n::float / size) AS said_at,
        -- A whole thread at a time, spread evenly over the samples.
        (n / {THREAD_LENGTH} * 61 * {THREAD_LENGTH} + n % {THREAD_LENGTH})
            % (SELECT count(*) FROM samples) AS sample
        FROM people, generate_series(0, size - 1) n;
    ALTER TABLE messages DISABLE TRIGGER mirror_message;
    INSERT INTO messages (id, thread_id, room_id, account_id, said_at, position, from_bot,
            was_open, thread_only, body) OVERRIDING SYSTEM VALUE
        SELECT plan.id, t.id, room_id, account_id, said_at, position, from_bot, false, false, body
        FROM plan JOIN samples USING (sample) JOIN threads t USING (room_id, key) ORDER BY 1;
    INSERT INTO message_search (id, thread_id, room_id, account_id, said_at, position, revision,
            from_bot, was_open, thread_only, traits, preference, embedder, terms, vectors)
        SELECT id, thread_id, m.room_id, m.account_id, m.said_at, m.position, 0, m.from_bot, false,
            false, traits, preference, embedder, terms, vectors
        FROM messages m JOIN plan USING (id) JOIN samples USING (sample) ORDER BY 1"""

# The bare search gets its best case: each person's rows side by side, with one vector each.
_BARE = """
    CREATE TABLE bare AS SELECT plan.id, account_id, vector
        FROM plan JOIN whole USING (sample) ORDER BY account_id, plan.id;
    CREATE INDEX ON bare (account_id)"""


async def run(embedder: Embedder, data: Path) -> None:
    conversations, meaning = read_conversations(data), Embeddings(embedder)
    asked = [question["question"] for each in conversations for question in each.questions]
    print(
        "\n| Rows interleaved | Own messages | Embedding and bare top 10 | Recall | Ratio "
        f"| With a tenth of the others' | Ratio |\n{'|---' * 7}|"
    )
    for layout, run_length in LAYOUTS.items():
        async with throwaway_database() as crowded, throwaway_database() as quiet:
            timed: dict[tuple[int, str], Timed] = {}
            for db, others, name in ((crowded, OTHERS, "recall"), (quiet, OTHERS // 10, "quiet")):
                index, recall = Index(db, meaning), Recall(db, meaning)
                for conversation in (conversations[0], conversations[-1]):
                    await store(db, index, conversation)
                people = await _fill(db, embedder, others, run_length)
                for size, audience in zip(SIZES, people, strict=False):
                    timed[size, name] = partial(_recollect, recall, audience)
                    if db is crowded:
                        timed[size, "bare"] = partial(_bare, db, embedder, audience)
            for size in SIZES:
                calls = [timed[size, name] for name in ("bare", "recall", "quiet")]
                bare, full, few = await _medians(calls, asked[:: len(asked) // QUESTIONS])
                print(
                    f"| {layout} | {size:,} | {bare:.1f} ms | {full:.1f} ms | {full / bare:.2f} "
                    f"| {few:.1f} ms | {full / few:.2f} |",
                    flush=True,
                )


async def _fill(db: Database, embedder: Embedder, others: int, run_length: int) -> list[Audience]:
    """Replace what is stored by copies of it, for the measured people and for many others."""
    sizes = [*SIZES, *[MESSAGES_OF_ANOTHER] * (others // MESSAGES_OF_ANOTHER)]
    async with db.connection() as conn:
        await conn.execute(
            f"""CREATE TEMPORARY TABLE people (account_id bigint, room_id bigint, size integer,
                offset_in_time float DEFAULT random(), run integer DEFAULT {run_length})"""
        )
        async with conn.raw.transaction():
            people = [await _person(conn, number, size) for number, size in enumerate(sizes)]
        await conn.execute(_FILL)
        await _embed_whole(conn, embedder)
        await conn.execute(_BARE)
        await conn.execute("VACUUM ANALYZE")
    return people


async def _embed_whole(conn: Connection, embedder: Embedder) -> None:
    """Give each sample the full vector that a bare search would have."""
    bodies = await conn.column("SELECT body FROM samples ORDER BY sample")
    vectors = await embedder.embed(list(map(conn.decrypt, bodies)))
    await conn.execute(
        """CREATE TEMPORARY TABLE whole AS SELECT place - 1 AS sample, given::vector AS vector
        FROM unnest(%s::text[]) WITH ORDINALITY each (given, place)""",
        [list(map(_literal, vectors))],
    )


def _literal(vector: Vectors) -> str:
    return orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode()


async def _person(conn: Connection, number: int, size: int) -> Audience:
    account = await accounts.ensure(conn, AccountRef(Platform.LOCAL, "", f"person{number}"))
    room = await rooms.ensure(conn, RoomRef.direct(account.ref))
    await conn.execute("INSERT INTO people VALUES (%s, %s, %s)", [account.id, room.id, size])
    return Audience(account, room)


async def _recollect(recall: Recall, audience: Audience, text: str) -> object:
    found = await recall.retrieve(Query(audience, text))
    return [list(episode.messages) for episode in found.episodes]  # dressed only when read


async def _bare(db: Database, embedder: Embedder, audience: Audience, text: str) -> object:
    [vector] = await embedder.embed([text])
    async with db.connection() as conn:
        return await conn.column(
            "SELECT id FROM bare WHERE account_id = %s ORDER BY vector <#> %s::vector LIMIT 10",
            [audience.speaker.id, _literal(vector)],
        )


async def _medians(calls: list[Timed], questions: list[str]) -> list[float]:
    """Time calls in milliseconds. They take turns, so that other load falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for number, question in enumerate(questions):
        for step in range(len(calls)):
            turn = (number + step) % len(calls)
            started = time.perf_counter()
            await calls[turn](question)
            times[turn].append(1000 * (time.perf_counter() - started))
    return [median(own) for own in times]
