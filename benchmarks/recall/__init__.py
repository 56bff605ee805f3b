"""How well and how fast recall finds things, on PostgreSQL with encrypted text."""

from collections.abc import Collection
from pathlib import Path

from benchmarks.recall import colleagues, prompts, quality, scale, team
from benchmarks.recall.sets import (
    SETS,
    default_embedder,
    read_conversations,
    store,
    throwaway_database,
)
from rapport_memory.models.embedder import Embedder
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index

PARTS = ("prompts", "again", "ranking", "colleagues", "scale")
SIZES = 10_000, 500_000
SERVER = {"shared_buffers": "2GB", "maintenance_work_mem": "1500MB", "fsync": "off"}


async def run(data: Path, parts: Collection[str] = PARTS, embedder: Embedder | None = None) -> None:
    """Print the tables of docs/benchmarks.md for the sets in a data folder."""
    embedder, conversations = embedder or default_embedder(), read_conversations(data, SETS)
    if set(parts) - {"colleagues", "scale"}:
        async with throwaway_database() as db:
            index = Index(db, Embeddings(embedder))
            histories = [await store(db, index, each) for each in conversations]
            if "prompts" in parts:
                await prompts.run(db, embedder, histories)
            if "again" in parts:
                await prompts.run_again(db, embedder, histories)
            if "ranking" in parts:  # last, because it adds facts
                await quality.run(db, embedder, histories)
    if "colleagues" in parts:
        async with throwaway_database() as db:
            await colleagues.run(db, embedder, [c for c in conversations if c.set == "locomo"])
    if "scale" in parts:
        async with throwaway_database(SERVER) as first, throwaway_database(SERVER) as second:
            small, large = [
                await team.fill(db, Index(db, Embeddings(embedder)), conversations, size)
                for db, size in zip((first, second), SIZES, strict=True)
            ]
            await scale.report_sizes(large)
            await scale.time_recall(embedder, small, large)
            await scale.compare_with_exact(embedder, large)
