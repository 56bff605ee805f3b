import asyncio

import numpy as np
import pytest

from rapport_memory.models.embedder import EmbedderUnavailable
from rapport_memory.models.embedding_cache import CachedEmbedder


class Counting:
    name = "counting"

    def __init__(self):
        self.calls, self.texts, self.is_up = 0, [], True

    async def embed(self, texts):
        self.calls += 1
        self.texts += texts
        await asyncio.sleep(0)
        if not self.is_up:
            raise EmbedderUnavailable("Down.")
        return np.array([[len(text)] for text in texts])


async def test_one_text_is_embedded_once_even_if_its_first_caller_gives_up():
    shared = CachedEmbedder(inner := Counting())
    first, *others = [asyncio.create_task(shared.embed([text])) for text in ("ab", "ab", "abc")]
    await asyncio.sleep(0)
    first.cancel()
    assert [each.item() for each in await asyncio.gather(*others)] == [2, 3]
    assert (await shared.embed(["ab"])).item() == 2
    assert inner.calls == 2


async def test_a_call_asks_only_for_the_texts_that_no_other_has():
    shared = CachedEmbedder(inner := Counting())
    await shared.embed(["a", "bb"])
    assert (await shared.embed(["ccc", "bb", "ccc", "a"])).ravel().tolist() == [3, 2, 3, 1]
    assert inner.texts == ["a", "bb", "ccc"]


async def test_neither_a_failure_nor_an_old_result_is_kept(monkeypatch):
    monkeypatch.setattr("rapport_memory.models.embedding_cache.SECONDS", 0)
    shared = CachedEmbedder(inner := Counting())
    inner.is_up = False
    with pytest.raises(EmbedderUnavailable):
        await shared.embed(["ab"])
    inner.is_up = True
    await shared.embed(["ab"])
    await asyncio.sleep(0.01)
    await shared.embed(["ab"])
    assert inner.calls == 3
