"""Stories of several turns through the learners: which facts are kept, wrong, or left stale."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path

from benchmarks.learning.replay import RecordedAnswers
from benchmarks.learning.stories import LabelledStory, Learned, StoryTurn, read_stories, set_names
from benchmarks.models import background_model
from benchmarks.recall.sets import default_embedder, throwaway_database
from rapport_memory.db import accounts, batch_queue, facts, messages, rooms, talk, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.messages import NewMessage
from rapport_memory.ids import MessageId
from rapport_memory.learning import Learner
from rapport_memory.learning.batch_learner import BatchLearner
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.config import ModelConfig
from rapport_memory.models.errors import ModelError
from rapport_memory.models.meter import TokenUsage
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.records import Audience
from rapport_memory.refs import (
    AccountRef,
    MessageRef,
    Platform,
    RoomKind,
    RoomRef,
    SpaceRef,
    ThreadRef,
)
from rapport_service.settings import load_settings
from tests.fakes.model import NAME, FakeModel

FIRST_DAY = datetime(2026, 3, 3, 12, tzinfo=UTC)
COLUMNS = (
    "Set | Stories | Messages | Kept | Misfiled | Wrong | Stale | Private | Calls | Tokens | Failed"
)


async def run(
    data: Path | None = None,
    replay: Path | None = None,
    sets: Sequence[str] = (),
    part: slice = slice(None),
) -> None:
    """Print the table of docs/benchmarks.md, and each verdict to standard error.

    Ask the model that the settings name, or else take its answers from the folder `replay`.
    """
    rows: dict[str, Counter[str]] = {}
    used: Counter[str] = Counter()

    async def meter(account_id: object, purpose: str, usage: TokenUsage) -> None:
        used.update(calls=1, tokens=usage.input + usage.output)

    async with throwaway_database() as db, AsyncExitStack() as stack:
        answers = RecordedAnswers(replay) if replay else None
        if answers:
            model = await stack.enter_async_context(FakeModel())
            model.structured, chat = answers, ChatModel(ModelConfig(NAME, model.url), meter)
            stack.push_async_callback(chat.close)
        else:
            chat = background_model(meter, stack)
        vectors, verbatim = Embeddings(default_embedder()), load_settings().verbatim_facts
        index, recall = Index(db, vectors), Recall(db, vectors)
        learner = Learner(db, chat, index, recall, Metrics(), verbatim=verbatim)
        batches = BatchLearner(db, chat, index, recall, Metrics(), zone=UTC, verbatim=verbatim)
        for name in sets or set_names():
            used.clear()
            report = []
            for number, story in enumerate(read_stories(name)[part]):
                if story.room == "followed":
                    learned, failed = await tell_as_talk(db, batches, story, f"{name}{number}")
                else:
                    learned, failed = await tell(db, learner, story, f"{name}{number}")
                used.update(story.score(learned), failed=failed)
                report += [f"{story.name}: {v}: {what}" for v, what in story.verdicts(learned)]
            rows[name] = used.copy()
            if not (answers and answers.missing):
                print(*report, sep="\n", file=sys.stderr)
    if answers and answers.missing:
        print(f"{len(answers.missing)} requests in {replay} await an answer. Then run it again.")
        return
    print(f"\n| {COLUMNS} |\n{'|---' * (COLUMNS.count('|') + 1)}|")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(_cells(row))} |")


async def tell(
    db: Database, learner: Learner, story: LabelledStory, space: str
) -> tuple[list[Learned], int]:
    """Store and learn a story's turns in order. Return its facts, and how many turns failed."""
    turn_of, failed = {}, 0
    for number, turn, said_at in _dated(story):
        async with db.fenced() as conn:
            audience = await _audience(conn, story, space, turn.by)
            thread = await threads.ensure(conn, audience.room, "", turn.thread)
            author, was_open = audience.speaker.id, not audience.is_direct
            new = NewMessage(thread, author, turn.text, said_at, was_open=was_open)
            [said] = filter(None, await messages.append(conn, [new]))
            reply = NewMessage(thread, author, turn.reply, said_at, from_bot=True, parent_id=said)
            await messages.append(conn, [reply] if turn.reply else [])
        turn_of[said] = number
        try:
            await learner.learn(said)
        except ModelError:
            failed += 1
    return await _learned(db, audience, turn_of), failed


async def tell_as_talk(
    db: Database, learner: BatchLearner, story: LabelledStory, space: str
) -> tuple[list[Learned], int]:
    """Like `tell`, in a followed channel. Each day is a batch, and an unread turn has failed."""
    turn_of, failed = {}, 0
    for _, turns in groupby(_dated(story), lambda each: each[2].date()):
        async with db.fenced() as conn:
            for number, turn, said_at in turns:
                audience = await _audience(conn, story, space, turn.by)
                room, ref = audience.room, MessageRef(space, str(number))
                thread = ThreadRef(room.ref, space, "" if turn.thread == "main" else turn.thread)
                said = talk.Talk(ref, thread, audience.speaker.ref, turn.by, turn.text, said_at)
                await talk.add(conn, room, [said], was_open=True, for_team=True, is_followed=True)
                [stored] = filter(None, [await messages.find(conn, ref)])
                turn_of[stored.id] = number
            # As in a busy space ten minutes later: a short batch is due, and can be paid for.
            await conn.execute(
                "UPDATE messages SET batch_after = batch_after - %s", [batch_queue.PATIENCE]
            )
            await conn.execute(
                "INSERT INTO batch_learning VALUES (%s, %s, now()) ON CONFLICT DO NOTHING",
                [str(room.ref.space), batch_queue.MOST_CREDIT],
            )
        while await learner.learn_next():
            pass
        async with db.connection() as conn:
            failed += await conn.execute(
                "UPDATE messages SET batch_after = NULL WHERE batch_after IS NOT NULL"
            )
    return await _learned(db, audience, turn_of), failed


def _dated(story: LabelledStory) -> Iterator[tuple[int, StoryTurn, datetime]]:
    day = 0
    for number, turn in enumerate(story.turns, 1):
        day = day if turn.day is None else turn.day
        yield number, turn, FIRST_DAY + timedelta(day, minutes=number)


async def _learned(
    db: Database, audience: Audience, turn_of: dict[MessageId, int]
) -> list[Learned]:
    async with db.connection() as conn:
        holding = {fact.claim for fact in await facts.current(conn, audience)}
        stated = {
            (said, fact.claim, fact.text): Learned(fact, number, fact.claim in holding)
            for said, number in turn_of.items()
            for fact in await facts.of_message(conn, said)
        }
    return list(stated.values())


async def _audience(conn: Connection, story: LabelledStory, space: str, name: str) -> Audience:
    account = await accounts.ensure(conn, AccountRef(Platform.LOCAL, space, name), name)
    if story.room == "dm":
        return await accounts.direct_audience(conn, account)
    ref = RoomRef(SpaceRef(Platform.LOCAL, space), "general")
    return Audience(account, await rooms.ensure(conn, ref, "general", RoomKind.OPEN))


def _cells(row: Counter[str]) -> list[str]:
    def share(part: int, whole: int) -> str:
        return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")

    return [
        str(row["stories"]),
        str(row["messages"]),
        share(row["kept"], row["wanted"]),
        str(row["misfiled"]),
        share(row["wrong"], row["stored"]),
        share(row["stale"], row["stale"] + row["replaced"]),
        share(row["leaked"], row["private"]),
        f"{row['calls'] / max(row['messages'], 1):.2f}",
        f"{row['tokens'] / max(row['messages'], 1):,.0f}",
        str(row["failed"]),
    ]
