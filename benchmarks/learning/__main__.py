import asyncio

from benchmarks.learning import run

asyncio.run(run())
