"""Erasing: what it takes from the bot's replies, and how long it and other people wait."""

from pathlib import Path

from benchmarks.erasing import growth, replies


async def run(data: Path) -> None:
    await replies.run(data)
    await growth.run()
