"""Runs stories on one database, and says how each has ended."""

import asyncio
import logging
import traceback
from collections import Counter
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from unittest.mock import patch

from rapport_memory.db import startup
from tests.privacy.checks import Violation
from tests.privacy.stage import Stage
from tests.privacy.story import Story
from tests.privacy.tables import Tables
from tests.samples import parse_here

# Planning a statement takes longer than running it on tables this small, so each is planned once.
PREPARED = {"prepare_threshold": 0, "options": "-c plan_cache_mode=force_generic_plan -c jit=off"}
MOST_PREPARED = 2_000


@dataclass(frozen=True)
class Ending:
    seed: int
    tally: Counter
    violation: str = ""
    error: str = ""  # that the product logged, or that the machine met
    story: str = ""  # of one that has either

    def __str__(self):
        return f"Seed {self.seed}:\n{self.story}\n{self.violation}{self.error}"


class _Errors(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self._logged = []

    def emit(self, record):
        self._logged.append(self.format(record))

    def check(self):
        if self._logged:
            raise RuntimeError("The product logged: " + "\n".join(self._logged))


class Machine:
    def __init__(self, database_url, secret_key):
        self._url, self._key = database_url, secret_key
        self._runner, self._patches, self._stack = asyncio.Runner(), ExitStack(), AsyncExitStack()

    def __enter__(self):
        self._patches.enter_context(patch("rapport_bots.files.reader.parse_apart", parse_here))
        self._runner.run(self._open())
        return self

    def __exit__(self, *exception):
        with self._runner, self._patches:
            self._runner.run(self._stack.aclose())

    def tell(self, seed, scenes=(), *, every_scene=False):
        return self._runner.run(self._tell(seed, scenes, every_scene))

    async def _open(self):
        opening = startup.Pool

        def pool(url, prepare, kwargs, **options):
            async def prepare_more(raw):
                await prepare(raw)
                raw.prepared_max = MOST_PREPARED

            return opening(url, prepare_more, kwargs=kwargs | PREPARED, **options)

        with patch.object(startup, "Pool", pool):
            database = startup.open_database(self._url, self._key, pool_size=3)
            self._db = await self._stack.enter_async_context(database)
        self._tables = await Tables.of(await self._stack.enter_async_context(self._db.connection()))

    async def _tell(self, seed, scenes, every_scene):
        tally, errors = Counter(stories=1), _Errors()
        story = Story(Stage(self._db, self._tables, tally), seed, errors.check)
        logging.root.addHandler(errors)
        try:
            await story.tell(scenes, every_scene=every_scene)
        except Violation as violation:
            return Ending(seed, tally, violation=str(violation), story="\n".join(story.told))
        except Exception:
            return Ending(seed, tally, error=traceback.format_exc(), story="\n".join(story.told))
        finally:
            logging.root.removeHandler(errors)
        return Ending(seed, tally)
