"""The first story, with the embedded database and the real try-out model."""

import tempfile

import pytest

from tests.running import rapport

pytestmark = pytest.mark.live


async def test_the_try_out_model_knows_the_city_until_it_is_forgotten(tmp_path):
    with tempfile.TemporaryDirectory() as home:

        async def chat(lines):
            env = {"RAPPORT_HOME": home}
            done = await rapport(env, "chat", input=lines, cwd=tmp_path, timeout=3600)
            assert done.code == 0, done.err
            return done.out

        await chat("I live in Tokyo.")
        answer = await chat("What city do I live in?")
        assert "Tokyo" in answer
        assert "said:" not in answer  # it answers, and does not just repeat its prompt
        await chat("/memory forget all\n/memory confirm")
        assert "Tokyo" not in await chat("What city do I live in?")
