"""How many stored facts their messages do not support, and how many true facts are missed.

A line of messages.jsonl has patterns for the `facts` that should be learned, for what is `also`
true but need not be, and for what may fill profile `slots`. Anything else counts as unsupported.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.models import background_model
from benchmarks.recall.sets import default_embedder, throwaway_database
from rapport_memory.db import accounts, messages, threads
from rapport_memory.db.database import Database
from rapport_memory.ids import MessageId
from rapport_memory.learning import Learner
from rapport_memory.learning.extraction import SCHEMA, proposals_in
from rapport_memory.learning.statements import Proposal
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.errors import ModelError
from rapport_memory.models.meter import TokenMeter
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.records import Fact
from rapport_memory.refs import AccountRef

SAID_AT = datetime(2026, 3, 3, 12, tzinfo=UTC)
COLUMNS = ("Messages", "Stored", "Unsupported", "True facts", "Missed")


@dataclass(frozen=True)
class Case:
    group: str
    text: str
    facts: list[str]
    also: list[str] = field(default_factory=list)
    slots: dict[str, str] = field(default_factory=dict)

    def supports(self, fact: Fact | Proposal) -> bool:
        if fact.slot:
            return fact.slot in self.slots and _says(fact, self.slots[fact.slot])
        return any(_says(fact, pattern) for pattern in self.facts + self.also)

    def missed_by(self, found: Sequence[Fact | Proposal]) -> list[str]:
        return [each for each in self.facts if not any(_says(fact, each) for fact in found)]

    def score(self, found: Sequence[Fact | Proposal]) -> Counter[str]:
        unsupported = sum(not self.supports(fact) for fact in found)
        counts = (1, len(found), unsupported, len(self.facts), len(self.missed_by(found)))
        return Counter(dict(zip(COLUMNS, counts, strict=True)))


@dataclass
class Overheard:
    """Keeps what the model proposed, to score it without the checks too."""

    chat: ChatModel
    proposed: Sequence[Proposal] = ()

    async def complete(self, *arguments: Any) -> str:
        answer = await self.chat.complete(*arguments)
        if arguments[-1] is SCHEMA:
            self.proposed = proposals_in(answer)
        return answer


async def run(data: Path | None = None) -> None:
    """Print the table of docs/benchmarks.md, and each message's facts to standard error."""
    lines = Path(__file__).with_name("messages.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [Case(**json.loads(line)) for line in lines]
    table: dict[str, Counter[str]] = defaultdict(Counter)
    unchecked: Counter[str] = Counter()
    slots = failed = 0
    meaning, metrics = Embeddings(default_embedder()), Metrics()
    async with throwaway_database() as db, AsyncExitStack() as stack:
        chat = Overheard(background_model(TokenMeter(db, metrics), stack))
        learner = Learner(db, chat, Index(db, meaning), Recall(db, meaning), metrics)
        for number, case in enumerate(cases):
            chat.proposed = ()
            try:
                stored = await learner.learn(await _say(db, f"person{number}", case.text))
            except ModelError:
                stored, failed = [], failed + 1
            table[case.group].update(case.score(stored))
            unchecked.update(case.score(chat.proposed))
            slots += len({fact.slot for fact in stored if fact.slot and case.supports(fact)})
            _show(case, stored)

    total = sum(table.values(), Counter[str]())
    print(f"\n| Learning | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for name, row in [*table.items(), ("all", total), ("the model's own proposals", unchecked)]:
        print(f"| {name} | {' | '.join(str(row[column]) for column in COLUMNS)} |")
    print(
        f"\nUnsupported: {total['Unsupported'] / total['Stored']:.1%}. "
        f"Missed: {total['Missed'] / total['True facts']:.1%}. "
        f"Profile slots filled: {slots} of {sum(len(case.slots) for case in cases)}. "
        f"Failed calls: {failed}. Tokens a message: {_tokens(metrics) / len(cases):.0f}."
    )


async def _say(db: Database, person: str, text: str) -> MessageId:
    async with db.fenced() as conn:
        account = await accounts.ensure(conn, AccountRef.parse(person))
        audience = await accounts.direct_audience(conn, account)
        thread = await threads.ensure(conn, audience.room, "")
        new = messages.NewMessage(thread, account.id, text, SAID_AT, learn=True)
        [message_id] = await messages.add_entered(conn, [new])
    assert message_id
    return message_id


def _says(fact: Fact | Proposal, pattern: str) -> bool:
    return bool(re.search(pattern, fact.text, re.IGNORECASE))


def _show(case: Case, stored: list[Fact]) -> None:
    lines = [repr(case.text)]
    for fact in stored:
        verdict = "stored" if case.supports(fact) else "UNSUPPORTED"
        lines.append(f"    {verdict}: {fact.text} ({fact.slot or fact.kind})")
    lines += [f"    missed: {pattern}" for pattern in case.missed_by(stored)]
    print(*lines, sep="\n", file=sys.stderr)


def _tokens(metrics: Metrics) -> float:
    samples = (sample for family in metrics.tokens.collect() for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name.endswith("_total"))
