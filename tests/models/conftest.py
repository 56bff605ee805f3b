from contextlib import AsyncExitStack

import pytest

from rapport_service.checks.models import unmetered_models
from tests.fakes.model import APIS
from tests.running import settings_from


@pytest.fixture(autouse=True)
def openai_on_loopback(model, monkeypatch):
    monkeypatch.setattr("rapport_memory.models.providers.OPENAI_URL", model.url)


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
async def connect():
    """Make the answering model that some settings name. It needs no database."""

    async def connect(env, **more):
        chat, _ = await stack.enter_async_context(unmetered_models(settings_from(env | more)))
        return chat

    async with AsyncExitStack() as stack:
        yield connect
