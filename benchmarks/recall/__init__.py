"""How well and how fast recall finds things, on PostgreSQL with encrypted text."""

from pathlib import Path

from benchmarks.recall import quality, speed
from benchmarks.recall.sets import default_embedder, throwaway_database


async def run(data: Path) -> None:
    """Print the tables of docs/benchmarks.md for the sets in a data folder."""
    embedder = default_embedder()
    async with throwaway_database() as db:
        await quality.run(db, embedder, data)
    await speed.run(embedder, data)
