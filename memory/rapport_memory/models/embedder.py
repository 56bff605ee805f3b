"""Turn texts into unit vectors, in this process or at an OpenAI-compatible endpoint."""

import asyncio
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import aiohttp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rapport_memory.errors import RapportError

if TYPE_CHECKING:
    from fastembed import TextEmbedding

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_WEIGHTS = "onnx/model_quantized.onnx"  # twice as fast as the full ones
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LOCAL_BATCH = 16
SHORT_CALL_CHARACTERS = 4000
REMOTE_BATCH = 64
REMOTE_TIMEOUT_SECONDS = 60
REFUSED_INPUT = (400, 413, 422)

Vectors = NDArray[np.float32]


class EmbedderUnavailable(RapportError):
    """No vectors can be had now. The same call may work later."""


class TextRefused(EmbedderUnavailable):
    """The endpoint refused these texts. It may take others."""


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Name the vector space. Vectors made under different names are never compared."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one row of length 1 for each text, or raise `EmbedderUnavailable`."""


class LocalEmbedder:
    """One of fastembed's models, downloaded to `cache_folder` and loaded on first use."""

    def __init__(self, model: str, cache_folder: Path) -> None:
        if model != DEFAULT_MODEL and not _is_known(model):
            raise RapportError(
                f"fastembed has no model {model}. Set RAPPORT_EMBEDDER to one of its text models, "
                f"or leave it unset for {DEFAULT_MODEL}."
            )
        self.name = model
        self._cache_folder = cache_folder
        self._model: TextEmbedding | None = None
        self._loading = threading.Lock()
        cores = os.cpu_count() or 1
        self._bulk = ThreadPoolExecutor(max(1, cores // 2), "embedder")
        self._short = ThreadPoolExecutor(max(1, cores - 1), "embedder")  # one is the event loop's

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """Embed in threads. Batches share half the cores, and a short call waits for no batch."""
        loop = asyncio.get_running_loop()
        if sum(map(len, texts)) <= SHORT_CALL_CHARACTERS:
            return await loop.run_in_executor(self._short, self._run, texts)
        await asyncio.to_thread(self._load)
        batches = _batches(texts, LOCAL_BATCH)
        runs = [loop.run_in_executor(self._bulk, self._run, batch) for batch in batches]
        return np.concatenate(await asyncio.gather(*runs))

    def _run(self, texts: Sequence[str]) -> Vectors:
        # Each text has a pass of its own: quantised weights scale all that share one alike, so a
        # vector would depend on its neighbours.
        return _unit(list(self._load().embed(texts, batch_size=1)))

    def _load(self) -> "TextEmbedding":
        with self._loading:
            if self._model is None:
                self._model = _open_model(self.name, self._cache_folder)
            return self._model


class RemoteEmbedder:
    """A model behind `POST {base_url}/embeddings`. Callers retry; this class does not."""

    def __init__(self, model: str, base_url: str, api_key: str | None) -> None:
        self.name = model
        self._url = f"{base_url.rstrip('/')}/embeddings"
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}

    async def embed(self, texts: Sequence[str]) -> Vectors:
        timeout = aiohttp.ClientTimeout(total=REMOTE_TIMEOUT_SECONDS)
        rows: list[list[float]] = []
        try:
            async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as session:
                for batch in _batches(texts, REMOTE_BATCH):
                    rows += await self._post(session, batch)
            return _unit(rows)
        except (aiohttp.ClientError, TimeoutError):
            raise EmbedderUnavailable(
                "The embedding endpoint did not answer. Check its URL and that it is running."
            ) from None
        except (AttributeError, KeyError, TypeError, ValueError):
            raise EmbedderUnavailable(
                "The embedding endpoint did not answer with one vector for each text. "
                "Check that its URL names an OpenAI-compatible API."
            ) from None

    async def _post(
        self, session: aiohttp.ClientSession, texts: Sequence[str]
    ) -> list[list[float]]:
        request = {"model": self.name, "input": list(texts), "encoding_format": "float"}
        async with session.post(self._url, json=request, headers=self._headers) as response:
            if not response.ok:
                # The body may repeat the text or the key, so only the status is passed on.
                fault = TextRefused if response.status in REFUSED_INPUT else EmbedderUnavailable
                raise fault(
                    f"The embedding endpoint answered {response.status}. "
                    f"Check its key, its quota and that it serves {self.name}."
                )
            answer = await response.json(content_type=None)
        rows = {row.get("index", at): row["embedding"] for at, row in enumerate(answer["data"])}
        return [rows[place] for place in range(len(texts))]


def _is_known(name: str) -> bool:
    from fastembed import TextEmbedding

    return any(
        name.lower() == each["model"].lower() for each in TextEmbedding.list_supported_models()
    )


def _open_model(name: str, cache_folder: Path) -> "TextEmbedding":
    # Imported here: it takes most of a second, which commands that embed nothing should not pay.
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if not _is_known(name):
        TextEmbedding.add_custom_model(
            name,
            PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf=name),
            dim=384,
            model_file=DEFAULT_WEIGHTS,
        )
    try:
        return TextEmbedding(name, cache_dir=str(cache_folder), threads=1)
    except Exception as error:  # the hub, the tokenizer and ONNX Runtime share no base class
        raise EmbedderUnavailable(
            f"Could not load the embedding model {name}. Its first use downloads it: "
            f"check that huggingface.co can be reached and {cache_folder} written."
        ) from error


def _batches(texts: Sequence[str], size: int) -> list[Sequence[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def _unit(rows: ArrayLike) -> Vectors:
    vectors = np.asarray(rows, dtype=np.float32)
    if not len(vectors):
        return vectors.reshape(0, 0)
    if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
        raise ValueError("not one finite vector a row")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)
