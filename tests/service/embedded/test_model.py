import shutil
from types import SimpleNamespace

import aiohttp
import pytest

from rapport_memory.errors import RapportError
from rapport_service.embedded import model
from rapport_service.embedded.model import tryout_model


@pytest.fixture
def offline(monkeypatch, tmp_path, unused_tcp_port):
    monkeypatch.setattr(model, "cache_folder", lambda: tmp_path)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unused_tcp_port}")


@pytest.mark.parametrize(
    ("free", "advice"), [(10**9, "needs 12 GB"), (10**11, "check the network")]
)
async def test_model_that_cannot_be_fetched_says_why(offline, monkeypatch, free, advice):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))

    with pytest.raises(RapportError, match=advice):
        async with tryout_model():
            pass


@pytest.mark.live
async def test_model_is_shared_and_answers_after_its_second_user_leaves():
    async with tryout_model() as first:
        async with tryout_model() as second:
            assert second == first
        question = {"role": "user", "content": "I live in Tokyo. What city do I live in?"}
        request = {"model": first.name, "messages": [question], "temperature": 0, "max_tokens": 40}
        url = f"{first.base_url}/chat/completions"
        async with aiohttp.request("POST", url, json=request) as response:
            answer = await response.json()

    assert "Tokyo" in answer["choices"][0]["message"]["content"]
