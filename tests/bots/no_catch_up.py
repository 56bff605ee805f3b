"""For tests of a listener alone, which have no database to catch up from."""

import asyncio
from contextlib import nullcontext


class NoCatchUp:
    def __init__(self, *arguments):
        pass

    def connected(self):
        pass

    def live(self, *arguments, **options):
        return nullcontext()

    async def run(self):
        await asyncio.Event().wait()
