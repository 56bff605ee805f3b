"""The first story, with the embedded database and a real model.

That is the one which the environment names, as it would for `rapport`, or else the try-out model.
"""

import tempfile

import pytest

from tests.conftest import OWN_MODEL
from tests.running import rapport

pytestmark = pytest.mark.live


@pytest.fixture
def chat(tmp_path):
    async def chat(lines, **settings):
        env = OWN_MODEL | settings | {"RAPPORT_HOME": home}
        done = await rapport(env, "chat", input=lines, cwd=tmp_path, timeout=3600)
        assert done.code == 0, done.err
        return done.out

    with tempfile.TemporaryDirectory() as home:
        yield chat


async def test_the_model_knows_the_city_until_it_is_forgotten(chat):
    first = await chat("I live in Tokyo.")
    answer = await chat("Which city is my home?")
    assert "Tokyo" in answer
    assert "said:" not in answer and answer != first  # it repeats neither its prompt nor itself
    await chat("/memory forget all\n/memory confirm")
    assert "Tokyo" not in await chat("Which city is my home?")


@pytest.mark.skipif(not OWN_MODEL, reason="the try-out model takes no tools")
async def test_the_model_calls_a_tool_and_has_its_result_in_the_next_turn(chat):
    lines = "What state is ticket 412 in? Give only the state.\nAnd who owns it?"
    assert "Priya" in await chat(lines, RAPPORT_TOOLS="benchmarks.work.jobs:get_ticket")
