"""Time every command at two sizes, while someone else keeps asking in their own DM."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.cost.rapport import Rapport, open_rapport
from rapport_bots.platform.cards import Caller
from rapport_memory.db import threads
from rapport_memory.db.database import Database
from rapport_memory.db.startup import open_database
from rapport_memory.recall.terms import terms_of
from rapport_memory.recall.text_features import hash_terms
from rapport_memory.refs import MessageRef
from tests.conftest import SECRET_KEY
from tests.databases import new_database
from tests.fakes.learning import scripted_learning
from tests.fakes.model import FakeModel
from tests.postgres import ThrowawayPostgres
from tests.world import World

SIZES = (5_000, 50_000)
ROOMS = {"dm": ["ana"], "channel": ["ana", "ben", "cy", "di"]}
MESSAGES_A_FACT, CHANNEL_THREAD = 100, 40
PAUSE_SECONDS = 0.3  # between the other person's turns
USUAL_TURNS = 10

Command = Callable[[], Awaitable[object]]


async def run(rooms: Sequence[str] = tuple(ROOMS)) -> None:
    print("| Room | Command | 5,000 | 50,000 | Growth | Other's turn, median | Slowest | Turns |")
    async with ThrowawayPostgres() as postgres, FakeModel() as model:
        model.structured = scripted_learning
        for room in rooms:
            small: dict[str, float] = {}
            for size in SIZES:
                with new_database(postgres.url) as (_, url):
                    async with (
                        open_rapport(url, model.env) as app,
                        open_database(url, SECRET_KEY) as db,
                    ):
                        await _measure(app, db, room, size, small)


async def _measure(
    app: Rapport, db: Database, room: str, size: int, small: dict[str, float]
) -> None:
    await app.ask(0, "What is new?")
    await app.settle()
    commands = await _commands(app, db, room, size)
    usual = 1.0
    if size != SIZES[0]:
        usual = median([await _turn(app, number) for number in range(USUAL_TURNS)])
        print(f"| {room} | the other's usual turn | | {usual:.3f} s | | | | |")
    for name, command in commands.items():
        task, turns = asyncio.create_task(_timed(command)), list[float]()
        while not task.done():
            turns.append(await _turn(app, len(turns)) / usual)
        if size == SIZES[0]:
            small[name] = await task
        else:
            seconds = await task
            print(
                f"| {room} | {name} | {small[name]:.2f} s | {seconds:.2f} s"
                f" | {seconds / small[name]:.1f} | {median(turns):.2f} | {max(turns):.1f}"
                f" | {len(turns)} |",
                flush=True,
            )


async def _turn(app: Rapport, number: int) -> float:
    seconds = await app.ask(random.getrandbits(40), f"What is {number} times {number}?")
    await asyncio.sleep(PAUSE_SECONDS)
    return seconds


async def _timed(command: Command) -> float:
    start = time.perf_counter()
    await command()
    return time.perf_counter() - start


async def _commands(app: Rapport, db: Database, room: str, size: int) -> dict[str, Command]:
    world, place = World(db), "dm" if room == "dm" else "open:general"
    first = await world.say("slack:T1:ana", "I keep a quokka", place)
    await world.fact(first)
    second = await world.say("slack:T1:ana", "The wombat is called Tobias", place)
    texts = await _fill(world, room, place, size)
    async with db.connection() as conn:
        thread = await threads.get(conn, first.thread_id)
    assert thread
    caller = Caller((await world.account("slack:T1:ana")).ref, "ana", thread.ref)
    [handler] = [each for each in app.bots.handlers if each.name == "memory"]

    async def forget(what: str) -> None:
        card = await handler.run(caller, f"forget {what}")
        done = await handler.press(caller, card.buttons[0].action)
        assert done.text.startswith("Forgotten"), done.text

    commands: dict[str, Command] = {
        "`show`": lambda: handler.run(caller, "show"),
        "`show WORD`": lambda: handler.run(caller, "show wombat"),
        "edit an old message": lambda: app.bots.inbox.edited(MessageRef("C", "0"), texts[2]),
        "delete an old message": lambda: app.bots.inbox.deleted([MessageRef("C", "8")]),
        "`forget NUMBER`": lambda: forget("1"),
        "`forget WORD`": lambda: forget(second.text.split()[1]),
    }
    return (commands if room == "dm" else {}) | {"`forget all`": lambda: forget("all")}


async def _fill(world: World, room: str, place: str, size: int) -> list[str]:
    """Write exchanges of words drawn at random from the docs straight into the tables.

    A DM is one thread, and a channel many. Each reply recalls a few earlier messages.
    """
    chance, cipher = random.Random(1), world.db.cipher
    words = _words()
    hashed = cache(lambda word: hash_terms(cipher, terms_of(word)))
    said = [chance.choices(words, k=10 + 10 * (n % 2)) for n in range(size)]
    texts = [". ".join(filter(None, [" ".join(w[:10]), " ".join(w[10:])])) + "." for w in said]
    people = [await world.audience(f"slack:T1:{name}", place) for name in ROOMS[room]]
    room_id, length = people[0].room.id, size if room == "dm" else CHANNEL_THREAD
    async with world.db.transaction() as conn:
        thread_ids = await conn.column("SELECT id FROM threads WHERE room_id = %s", [room_id])
        if room != "dm":
            thread_ids = await conn.column(
                """INSERT INTO threads (room_id, channel, key)
                SELECT %s, 'C', n FROM generate_series(1, %s::integer) n RETURNING id""",
                [room_id, size // length],
            )
        base = await conn.value("SELECT nextval(pg_get_serial_sequence('messages', 'id'))")
        await conn.execute(
            "SELECT setval(pg_get_serial_sequence('messages', 'id'), %s)", [base + size]
        )
        await conn.execute("SET LOCAL session_replication_role = replica")  # no triggers
        await conn.execute(
            """CREATE TEMPORARY TABLE fill (id bigint, thread_id bigint, account_id bigint,
                n integer, recalled bigint[], body bytea, terms bytea) ON COMMIT DROP"""
        )
        async with conn.raw.cursor().copy("COPY fill FROM STDIN") as copy:
            for n, text in enumerate(texts):
                recalled = [base + chance.randrange(n) for _ in range(3)] if n % 2 else None
                author = people[n // 2 % len(people)].speaker.id
                terms = b"".join(sorted(set(map(hashed, said[n]))))
                row = base + n, thread_ids[n // length], author, n, recalled
                await copy.write_row([*row, cipher.encrypt(text), terms])
        given = {"room": room_id, "length": length, "every": MESSAGES_A_FACT, "open": room != "dm"}
        for statement in _FROM_FILL:
            await conn.execute(statement, given)
        await conn.execute("ANALYZE")
    return texts


def _words() -> list[str]:
    docs = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
    return [word for page in docs for word in re.findall(r"\b[a-z]+\b", page.read_text("utf-8"))]


_EMBEDDED = "(SELECT max(embedder) FROM message_search)"  # so that no worker embeds them meanwhile
_FROM_FILL = [
    """INSERT INTO messages (id, thread_id, room_id, account_id, parent_id, said_at, position,
        from_bot, was_open, thread_only, channel, key, recalled_messages, body)
    OVERRIDING SYSTEM VALUE
    SELECT id, thread_id, %(room)s, account_id, CASE WHEN recalled NOTNULL THEN id - 1 END, now(),
        3 + mod(n, %(length)s), recalled NOTNULL, %(open)s, false, 'C', n, recalled, body
    FROM fill""",
    f"""INSERT INTO message_search (id, thread_id, room_id, account_id, said_at, position, revision,
        from_bot, was_open, thread_only, terms, embedder)
    SELECT id, thread_id, %(room)s, account_id, now(), 3 + mod(n, %(length)s), 0, recalled NOTNULL,
        %(open)s, false, terms, {_EMBEDDED} FROM fill""",
    f"""INSERT INTO facts (account_id, room_id, message_id, topic, claim, said_at, confidence,
        was_open, kind, body, terms, embedder)
    SELECT account_id, %(room)s, id, nextval('fact_groups'), nextval('fact_groups'), now(), 1,
        %(open)s, 'fact', body, terms, {_EMBEDDED} FROM fill WHERE mod(n, %(every)s) = 0""",
    "UPDATE threads SET last_position = 3 + %(length)s WHERE room_id = %(room)s",
]
