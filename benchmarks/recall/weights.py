"""Fit the ranking's weights on the tuning questions, and show what each signal adds.

python -m benchmarks.recall.weights --data FOLDER
"""

import argparse
import asyncio
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.recall.quality import ask
from benchmarks.recall.sets import default_embedder, read_conversations, store, throwaway_database
from rapport_memory.db.candidates import Flags, Floats
from rapport_memory.db.database import Database
from rapport_memory.models.embedder import Embedder
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.scored_candidates import best_first
from rapport_memory.recall.scores import WEIGHTS, message_signals

SHORTLIST = 200
RIDGE = 2.0


@dataclass(frozen=True)
class Examples:
    names: list[str]
    signals: Floats  # by question, message on its shortlist, and signal
    shares: Floats  # each message's share of its question's evidence
    tuning: Flags
    in_dm: Flags


async def collect(db: Database, embedder: Embedder, data: Path) -> Examples:
    index, recall = (
        Index(db, Embeddings(embedder)),
        Recall(db, Embeddings(embedder), half_life_days=None),
    )
    rows = []
    for conversation in read_conversations(data):
        stored = await store(db, index, conversation)
        for number, question in enumerate(conversation.questions):
            found = await recall.scorer.score(ask(stored, question["question"]))
            signals = message_signals(
                found.context, found.messages, found.message_match, found.sessions
            )
            best = best_first(found.message_scores, SHORTLIST)
            evidence = list(stored.evidence(question))
            shares = np.isin(found.messages.id[best], evidence) / len(evidence)
            columns = np.column_stack([signals[name] for name in WEIGHTS])[best]
            rows.append((columns, shares, conversation.is_tuned_on(number), conversation.is_dm))
    return Examples(list(WEIGHTS), *map(np.array, zip(*rows, strict=True)))


def fit(signals: Floats, shares: Floats) -> Floats:
    """Make the evidence likely under a softmax of the scores, by damped Newton steps."""
    width = signals.shape[-1]
    flat, mass = signals.reshape(-1, width), shares.sum(axis=1, keepdims=True)
    weights = np.zeros(width)
    for damping in (0.05, 0.1, 0.2, 0.3, 0.5, 0.5, 1, 1, 1):
        odds = np.exp(signals @ weights)
        chances = odds / odds.sum(axis=1, keepdims=True)
        expected = (chances[:, None] @ signals)[:, 0]
        slope = (chances * mass - shares).ravel() @ flat + RIDGE * weights
        curve = (flat * (chances * mass).reshape(-1, 1)).T @ flat - (expected * mass).T @ expected
        weights -= damping * np.linalg.solve(curve + RIDGE * np.eye(width), slope)
    return weights


def trial(examples: Examples, names: list[str]) -> tuple[Floats, Floats]:
    """Fit these signals' weights, and give them with each question's recall@10."""
    signals = examples.signals[:, :, [examples.names.index(name) for name in names]]
    weights = fit(signals[examples.tuning], examples.shares[examples.tuning])
    first_ten = np.argsort(-(signals @ weights), axis=1)[:, :10]
    return weights, np.take_along_axis(examples.shares, first_ten, axis=1).sum(axis=1)


async def run(data: Path) -> None:
    async with throwaway_database() as db:
        examples = await collect(db, default_embedder(), data)
    weights, _ = trial(examples, examples.names)
    print("| Signal, cumulative | Weight | locomo, held out | assistant, held out |")
    print("|---|---|---|---|")
    for count, (name, weight) in enumerate(zip(examples.names, weights, strict=True), 1):
        _, recall = trial(examples, examples.names[:count])
        held_out = (recall[~examples.tuning & (examples.in_dm == dm)].mean() for dm in (0, 1))
        print(f"| {name} | {weight:.2f} | {' | '.join(f'{mean:.3f}' for mean in held_out)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall.weights")
    parser.add_argument("--data", type=Path, required=True)
    asyncio.run(run(parser.parse_args().data))
