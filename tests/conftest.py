import asyncio
import gc
import hashlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from unittest.mock import patch

import httpcore2
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from rapport_memory.db import schema
from rapport_memory.db.startup import open_database
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.config import ModelConfig
from rapport_memory.models.embedder import _open_model
from rapport_memory.models.meter import TokenMeter
from tests.databases import ReusedDatabase, new_database, open_migrated
from tests.embedder import default_embedder
from tests.fakes.learning import scripted_learning
from tests.fakes.model import NAME, FakeModel
from tests.world import World

pytest_plugins = ["tests.postgres", "tests.scheduling"]

SECRET_KEY = "a-secret-key-for-tests-only"
SETTINGS = ("RAPPORT_", "SLACK_", "DISCORD_", "LANGSMITH_", "DATABASE_URL", "PORT")
MODEL_SETTINGS = (
    "OPENAI_",
    "ANTHROPIC_",
    "GOOGLE_",
    "GEMINI_",
    "RAPPORT_MODEL",
    "RAPPORT_BACKGROUND",
)
# What names the developer's own model, for the tests marked `live` alone.
OWN_MODEL = {name: value for name, value in os.environ.items() if name.startswith(MODEL_SETTINGS)}

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws on the literals of whatever modules are imported by then, so a seeded test
# would get other examples after another test, or after any edit.
patch.object(providers, "_get_local_constants", providers.Constants).start()


def pytest_configure():
    # A script's background job ignores SIGINT, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Keep a developer's own tokens and database out of every test.
    for name in list(os.environ):
        if name.startswith(SETTINGS + MODEL_SETTINGS) and not name.startswith("RAPPORT_TEST_"):
            del os.environ[name]


def pytest_collection_finish():
    gc.freeze()  # what is imported by now stays


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """Collect a test's garbage before the next begins, and while no event loop runs.

    An SDK's client closes itself on whichever loop runs when it is collected, and a forgotten task
    logs an error then. What survives is frozen, so each collection searches one test's objects.
    """
    try:
        return (yield)
    finally:
        gc.collect()
        gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def costly_work_once():
    """Stretch each key, load the embedder, and read migrations and certificates only once."""
    with (
        patch("hashlib.scrypt", cache(hashlib.scrypt)),
        patch("rapport_memory.models.embedder._open_model", cache(_open_model)),
        patch.object(schema, "migrations", cache(schema.migrations)),
        patch("httpcore2.default_ssl_context", cache(httpcore2.default_ssl_context)),
    ):
        yield


@pytest.fixture(scope="session")
def migrated_template(postgres_url):
    async def migrate(url):
        async with open_database(url, SECRET_KEY):
            pass

    with new_database(postgres_url) as (name, url), ThreadPoolExecutor(1) as aside:
        aside.submit(asyncio.run, migrate(url)).result()
        yield name


@pytest.fixture
def empty_database_url(postgres_url):
    with new_database(postgres_url) as (_, url):
        yield url


@pytest.fixture(scope="session")
def reused_database(postgres_url, migrated_template):
    with closing(ReusedDatabase(postgres_url, migrated_template)) as database:
        yield database


@pytest.fixture
def database_url(reused_database):
    return reused_database.reset()


@pytest.fixture
async def db(database_url):
    async with open_migrated(database_url, SECRET_KEY) as database:
        yield database


@pytest.fixture
def world(db):
    return World(db)


@pytest.fixture
def embedder():
    return default_embedder()


@pytest.fixture
async def downloaded_embedder(embedder):
    """For a test that expects silence: the first use on a machine shows a download's progress."""
    await embedder.embed(["Hello"])


@pytest.fixture
def metrics():
    return Metrics()


@pytest.fixture
async def model():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
async def chat(model, db, metrics):
    chat = ChatModel(ModelConfig(NAME, model.url), TokenMeter(db, metrics))
    yield chat
    await chat.close()


@pytest.fixture
def env(database_url, model):
    """The settings of a whole Rapport, with a model that learns first-person statements."""
    model.structured = scripted_learning
    return {"DATABASE_URL": database_url, "RAPPORT_SECRET_KEY": SECRET_KEY, **model.env}
