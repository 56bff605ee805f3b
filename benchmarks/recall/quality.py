"""Recall@10: the share of a question's evidence among the first ten results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from benchmarks.recall.sets import Stored, store_facts
from rapport_memory.db.database import Database
from rapport_memory.ids import MessageId
from rapport_memory.models.embedder import Embedder
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Query, RecallResult

COLUMNS = ("Vectors alone", "Rapport", "With facts")
SHOWN_KINDS = ("multi-hop", "multi-thread", "unspoken-preference")

# Made up, and about nothing that the conversations mention.
UNRELATED = (
    "hi",
    "thanks, that's all",
    "Good morning!",
    "haha, nice one",
    "ok, got it",
    "What is the boiling point of tungsten?",
    "Explain how DNS resolvers cache answers.",
    "Convert 17 furlongs to metres.",
    "Why does this regex backtrack so badly?",
    "Who signed the Treaty of Westphalia?",
    "Prove that there are infinitely many primes.",
    "How does a mutex differ from a semaphore?",
    "What causes the Coriolis effect?",
    "Write a SQL query that finds duplicate rows.",
    "What does habeas corpus mean?",
)

Table = dict[str, dict[str, list[float]]]


async def run(db: Database, embedder: Embedder, histories: Sequence[Stored]) -> None:
    index, recall = Index(db, Embeddings(embedder)), Recall(db, Embeddings(embedder))
    table: Table = defaultdict(lambda: defaultdict(list))
    silent = []
    for stored in histories:
        conversation = stored.conversation
        queries = [ask(stored, question["question"]) for question in conversation.questions]
        _score(table, "Vectors alone", stored, await _nearest(embedder, stored))
        _score(table, "Rapport", stored, [await _first_ten(recall, query) for query in queries])
        silent += [await recall.retrieve(ask(stored, t)) == RecallResult() for t in UNRELATED]
        if conversation.facts:
            await store_facts(db, index, stored)
            _score(table, "With facts", stored, [await _first_ten(recall, q) for q in queries])

    print(f"\n| Recall@10 | Questions | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    for row, cells in sorted(table.items()):
        means = (f"{fmean(cells[column]):.3f}" if cells[column] else "" for column in COLUMNS)
        print(f"| {row} | {len(cells['Rapport'])} | {' | '.join(means)} |")
    print(f"\nUnrelated messages that recalled nothing: {sum(silent)} of {len(silent)}")


def ask(stored: Stored, text: str) -> Query:
    """Ask as the conversation ends, when decay tells its messages apart the most."""
    return Query(stored.audience, text, now=stored.conversation.end)


async def _first_ten(recall: Recall, query: Query) -> list[MessageId]:
    return [hit.message.id for hit in await recall.search(query, 10) if hit.message]


async def _nearest(embedder: Embedder, stored: Stored) -> list[list[MessageId]]:
    """Rank by the exact cosine between the question and each message, after its author's name."""
    conversation = stored.conversation
    form = "{text}" if conversation.is_dm else "{author}: {text}"
    texts = await embedder.embed([form.format(**record) for record in conversation.messages])
    asked = await embedder.embed([record["question"] for record in conversation.questions])
    ids = np.array(list(stored.ids.values()))
    return [ids[np.argsort(-(texts @ vector))[:10]].tolist() for vector in asked]


def _score(table: Table, column: str, stored: Stored, results: Iterable[list[MessageId]]) -> None:
    conversation = stored.conversation
    name = conversation.set
    for number, (question, found) in enumerate(zip(conversation.questions, results, strict=True)):
        rows = [name]
        if not conversation.is_tuned_on(number):
            rows.append(f"{name}, held out")
        if question["kind"] in SHOWN_KINDS:
            rows += [f"{row}, {question['kind']}" for row in rows]
        evidence = stored.evidence(question)
        for row in rows:
            table[row][column].append(len(evidence.intersection(found)) / len(evidence))
