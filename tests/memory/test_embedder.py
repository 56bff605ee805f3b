import asyncio
import os
import subprocess
import sys

import numpy as np
import pytest

from rapport_memory.errors import RapportError
from rapport_memory.models.embedder import (
    DEFAULT_MODEL,
    EmbedderUnavailable,
    LocalEmbedder,
    RemoteEmbedder,
    TextRefused,
)
from rapport_service.embedded.home import cache_folder
from tests.memory.recall.endpoint import KEY, FakeEndpoint


@pytest.fixture
async def endpoint():
    async with FakeEndpoint() as fake:
        yield fake


@pytest.fixture
def embedder():
    return LocalEmbedder(DEFAULT_MODEL, cache_folder() / "embedders")


async def test_local_vectors_have_unit_length_and_keep_their_order(embedder):
    texts = [f"{'word ' * (40 - n)}{n}" for n in range(40)]
    vectors = await embedder.embed(texts)
    assert vectors.shape == (40, 384)
    assert vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert np.allclose(vectors[3], (await embedder.embed([texts[3]]))[0], atol=1e-4)


async def test_a_query_does_not_wait_for_an_import(embedder):
    await embedder.embed(["load the model"])
    importing = asyncio.create_task(embedder.embed(["an imported message " * 20] * 2000))
    for _ in range(10):  # the later ones are asked while the import's batches are queued
        await embedder.embed(["a question"])
    assert not importing.done()
    importing.cancel()


async def test_a_cached_model_needs_no_network_and_prints_nothing(embedder, endpoint):
    await embedder.embed(["download the model"])
    program = (
        "import asyncio, sys; from rapport_memory.models.embedder import *; "
        "sys.addaudithook(lambda event, _: event == 'socket.connect' and print(event)); "
        "asyncio.run(LocalEmbedder(DEFAULT_MODEL, Path(sys.argv[1])).embed(['hello']))"
    )
    done = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-c", program, cache_folder() / "embedders"],
        env=os.environ | {"HF_ENDPOINT": endpoint.url},
        capture_output=True,
    )
    assert (done.returncode, done.stdout) == (0, b"")


def test_an_unknown_local_model_is_named_at_once(tmp_path):
    with pytest.raises(RapportError, match="no model nobody/nothing"):
        LocalEmbedder("nobody/nothing", tmp_path)


async def test_remote_vectors_are_put_in_order_and_normalised(endpoint):
    texts = [f"word{n} word{n}" for n in range(150)]
    vectors = await endpoint.embedder().embed(texts)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert (vectors[70] == (await endpoint.embedder().embed(["word70"]))[0]).all()


@pytest.mark.parametrize("status", [400, 401, 413, 429, 500])
async def test_a_refusal_names_its_status_but_neither_text_nor_key(endpoint, status):
    endpoint.status = status
    with pytest.raises(EmbedderUnavailable, match=str(status)) as caught:
        await endpoint.embedder().embed(["my diagnosis"])
    assert isinstance(caught.value, TextRefused) == (status in (400, 413))
    assert "diagnosis" not in str(caught.value)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    "body",
    [
        "<html>",
        "",
        "[]",
        '{"data": []}',
        '{"data": [[1, 2]]}',
        '{"data": [{"embedding": "AAAA"}]}',
        '{"data": [{"embedding": []}]}',
        '{"data": [{"embedding": [NaN, 1]}]}',
        '{"data": [{"embedding": [[1, 2]]}]}',
    ],
)
async def test_an_answer_without_vectors_is_a_clear_error(endpoint, body):
    endpoint.body = body
    with pytest.raises(EmbedderUnavailable, match="one vector for each text"):
        await endpoint.embedder().embed(["hello"])


async def test_an_endpoint_that_is_gone_is_a_clear_error():
    async with FakeEndpoint() as gone:
        pass
    with pytest.raises(EmbedderUnavailable, match="did not answer"):
        await RemoteEmbedder("words", gone.url, None).embed(["hello"])
