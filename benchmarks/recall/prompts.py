"""Evidence in the prompt: the share of a question's evidence that a real turn shows the model.

Each question is asked in a new thread, through the graph, with default settings. The model is a
script on loopback that calls no tool. The turn is then taken back, so the next finds the history
as it was.
"""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, timedelta
from statistics import fmean, median
from typing import cast

from benchmarks.recall.rewordings import reworded
from benchmarks.recall.sets import Record, Stored
from rapport_graph.assistant import Assistant, AssistantConfig
from rapport_graph.quotes import quoted
from rapport_graph.turn import Turn
from rapport_memory.assembly import Memory
from rapport_memory.db import messages, threads
from rapport_memory.db.database import Database
from rapport_memory.db.messages import NewMessage
from rapport_memory.jobs import Jobs
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.config import ModelConfig
from rapport_memory.models.embedder import Embedder
from rapport_memory.models.meter import TokenMeter
from rapport_memory.records import Message
from rapport_memory.text import count_tokens
from tests.fakes.model import NAME, FakeModel

BROAD_KINDS = ("event-ordering", "summarization")
CHANNEL = "asked"


@dataclass(frozen=True)
class Shown:
    """What one prompt held."""

    evidence: float
    uncut: float  # the evidence that was there with all of its text
    replies: float  # the bot's share of the recalled text
    tokens: int


class Asker:
    def __init__(self, memory: Memory, assistant: Assistant, model: FakeModel) -> None:
        self._memory, self._assistant, self._model = memory, assistant, model

    async def ask(self, stored: Stored, question: Record, before: str = "") -> Shown:
        """Ask a question, after asking `before` in another thread and being answered."""
        if before:
            earlier = await self._say(stored, "earlier", before, minutes=1)
            # An answer that repeats the question and an old message, as a model's would.
            [first, *_] = (
                m for m in stored.conversation.messages if m["id"] in question["evidence"]
            )
            answer = f"You asked: {before} From what I remember: {first['text'][:300]}"
            reply = await self._say(stored, "earlier", answer, minutes=2, from_bot=True)
            await self._memory.index.add(earlier.question, reply.question)
        turn = await self._say(stored, "now", question["question"], minutes=3)
        sources = (await self._assistant.answer(turn, lambda text: None)).sources
        request = self._model.prompts[-1]
        self._model.requests.clear()
        async with self._memory.db.connection() as conn:
            await conn.execute("DELETE FROM threads WHERE channel = %s", [CHANNEL])

        said = [each for each in sources if isinstance(each, Message)]
        evidence = stored.evidence(question)
        shown = [each for each in said if each.id in evidence]
        uncut = {m.id for m in shown if "[…]" not in m.text and quoted(m.text) in request.text}
        return Shown(
            len({each.id for each in shown}) / len(evidence),
            len(uncut) / len(evidence),
            sum(len(m.text) for m in said if m.from_bot) / max(sum(len(m.text) for m in said), 1),
            count_tokens(request.text + json.dumps(request.body.get("tools", []))),
        )

    async def _say(
        self, stored: Stored, key: str, text: str, minutes: int, from_bot: bool = False
    ) -> Turn:
        audience, at = stored.audience, stored.conversation.end + timedelta(minutes=minutes)
        async with self._memory.db.transaction() as conn:
            thread = await threads.ensure(conn, audience.room, CHANNEL, key)
            new = NewMessage(thread, audience.speaker.id, text, at, from_bot=from_bot)
            [said] = await messages.get_many(conn, filter(None, await messages.append(conn, [new])))
        return Turn(audience, thread, said, UTC)


@asynccontextmanager
async def open_asker(db: Database, embedder: Embedder) -> AsyncIterator[Asker]:
    async with FakeModel() as model:
        metrics = Metrics()
        chat = ChatModel(ModelConfig(NAME, model.url), TokenMeter(db, metrics))
        memory = Memory.assemble(db, cast(Jobs, None), metrics, embedder, chat)  # none is queued
        assistant = Assistant(memory, chat, chat, AssistantConfig())
        try:
            yield Asker(memory, assistant, model)
        finally:
            await assistant.summarizer.close()
            await chat.close()


async def run(db: Database, embedder: Embedder, histories: Sequence[Stored]) -> None:
    table: dict[str, list[Shown]] = defaultdict(list)
    async with open_asker(db, embedder) as asker:
        for stored in histories:
            conversation = stored.conversation
            for number, question in enumerate(conversation.questions):
                shown = await asker.ask(stored, question)
                rows = [conversation.set]
                rows += [f"{rows[0]}, order and summary"] * (question["kind"] in BROAD_KINDS)
                rows += [f"{row}, held out" for row in rows if not conversation.is_tuned_on(number)]
                for row in rows:
                    table[row].append(shown)
    print(
        "\n| Questions | Count | Evidence in the prompt | All of it there | There uncut "
        f"| The bot's share of the text | Median prompt |\n{'|---' * 7}|"
    )
    for row, own in sorted(table.items()):
        print(
            f"| {row} | {len(own)} | {fmean(each.evidence for each in own):.3f} "
            f"| {fmean(each.evidence == 1 for each in own):.0%} "
            f"| {fmean(each.uncut for each in own):.3f} "
            f"| {fmean(each.replies for each in own):.0%} "
            f"| {median(each.tokens for each in own):,.0f} |",
            flush=True,
        )


async def run_again(db: Database, embedder: Embedder, histories: Sequence[Stored]) -> None:
    """Compare a first asking with a second, on evenly spaced questions of each conversation."""
    table: dict[str, list[list[float]]] = defaultdict(list)
    async with open_asker(db, embedder) as asker:
        for stored in histories:
            questions = stored.conversation.questions
            step = (
                6 if stored.conversation.name == stored.conversation.set else len(questions) // 15
            )
            for question in questions[:: max(step, 1)]:
                text = question["question"]
                shown = [await asker.ask(stored, question, b) for b in ("", text, reworded(text))]
                table[stored.conversation.set].append([each.evidence for each in shown])
    print(
        "\n| Evidence in the prompt | Questions | Asked once | Again | Again, after other words |\n"
        f"{'|---' * 5}|"
    )
    for row, own in sorted(table.items()):
        means = (f"{fmean(column):.3f}" for column in zip(*own, strict=True))
        print(f"| {row} | {len(own)} | {' | '.join(means)} |", flush=True)
