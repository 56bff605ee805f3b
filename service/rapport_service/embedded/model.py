"""The try-out model: a small one that Ollama runs on this machine's CPU, with no key or account."""

import json
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import aiohttp

from rapport_memory.errors import RapportError
from rapport_service.embedded.download import download
from rapport_service.embedded.home import cache_folder, explaining_file_errors
from rapport_service.embedded.programs import CACHE_SETTING, announce, install, once
from rapport_service.embedded.shared_server import LOOPBACK, SharedServer

NAME = "smollm2-1.7b-instruct"
CONTEXT_TOKENS = 8192
SOURCE = "HuggingFaceTB/SmolLM2-1.7B-Instruct/resolve/31b70e2e869a7173562077fd711b654946d38674"
SHA256 = {
    "config.json": "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
    "special_tokens_map.json": "2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52",
    "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
    "model.safetensors": "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
}
RECIPE = {
    "model": NAME,
    "files": {name: f"sha256:{digest}" for name, digest in SHA256.items()},
    "quantize": "q4_K_M",
    "template": (
        "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
        "<|im_start|>assistant\n"
    ),
    "parameters": {"num_ctx": CONTEXT_TOKENS, "stop": ["<|im_start|>", "<|im_end|>"]},
}
# The weights, Ollama's copy of them, their converted form and the quantised result.
BYTES_TO_PREPARE = 12 * 10**9


@dataclass(frozen=True)
class TryoutModel:
    """An OpenAI-compatible endpoint on loopback, and the name of the model that it serves."""

    base_url: str
    name: str


@asynccontextmanager
async def tryout_model() -> AsyncIterator[TryoutModel]:
    """Yield the model, preparing it on first use. It runs until its last user has ended."""
    ollama = Ollama(cache_folder() / "tryout")
    with explaining_file_errors(CACHE_SETTING):
        await once(ollama.folder / f"{NAME}.ready", "the try-out model", lambda: _prepare(ollama))
    async with ollama:
        yield TryoutModel(f"{ollama.url}/v1", NAME)


class Ollama(SharedServer):
    """An Ollama with its own port and models, apart from any that the machine already has."""

    title = "Ollama"
    folder_setting = CACHE_SETTING

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    async def prepare(self, server_lock: IO[str]) -> dict[str, Any]:
        programs = await install(cache_folder() / "ollama", "Ollama", ["ollama 0.24.* cpu*"])
        environment = {
            "HOME": self.folder,
            "OLLAMA_HOST": self.url,
            "OLLAMA_MODELS": self.folder / "models",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_KEEP_ALIVE": "1h",
        }
        return {"args": [programs / "ollama", "serve"], "cwd": self.folder, "env": environment}

    async def is_ready(self) -> bool:
        try:
            async with aiohttp.request("GET", f"{self.url}/api/version") as response:
                return response.ok
        except aiohttp.ClientError:
            return False


async def _prepare(ollama: Ollama) -> None:
    weights = ollama.folder / "weights"
    weights.mkdir(exist_ok=True)
    shutil.rmtree(ollama.folder / "models", ignore_errors=True)  # an interrupted import
    _require_room(ollama.folder)
    announce("Downloading the try-out model, SmolLM2 1.7B (3.4 GB, first use only)...")
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    for name, digest in SHA256.items():
        await download(f"{hub}/{SOURCE}/{name}", weights / name, digest)
    async with ollama:
        announce("Compressing the model to 1 GB, which takes a few minutes...")
        try:
            imported = await _import(ollama.url, weights)
        except aiohttp.ClientError:
            imported = False
    if not imported:
        raise RapportError(
            "Ollama could not import the try-out model: check the free memory and disk space, "
            f"and run the command again. Its log is {ollama.log}."
        )
    _drop_unused_layers(ollama.folder / "models")
    shutil.rmtree(weights)


def _drop_unused_layers(models: Path) -> None:
    """Free the 7 GB that only the import needed, which Ollama would keep for now."""
    manifests = "".join(path.read_text() for path in models.glob(f"manifests/*/*/{NAME}/*"))
    for layer in models.glob("blobs/sha256-*"):
        if manifests and layer.name.removeprefix("sha256-") not in manifests:
            layer.unlink()


def _require_room(folder: Path) -> None:
    taken = sum(path.stat().st_size for path in folder.rglob("*"))
    if shutil.disk_usage(folder).free + taken < BYTES_TO_PREPARE:
        raise RapportError(
            f"Preparing the try-out model needs {BYTES_TO_PREPARE // 10**9} GB in {folder}: make "
            f"room, set {CACHE_SETTING} to another folder, or set OPENAI_API_KEY instead."
        )


async def _import(url: str, weights: Path) -> bool:
    """Have Ollama convert and quantise the weights, and say whether it succeeded."""
    patient = aiohttp.ClientTimeout(total=None)
    async with aiohttp.ClientSession(url, timeout=patient, raise_for_status=True) as session:
        for name, digest in SHA256.items():
            with (weights / name).open("rb") as file:
                (await session.post(f"/api/blobs/sha256:{digest}", data=file)).release()
        reported = 0
        async with session.post("/api/create", json=RECIPE) as response:
            async for line in response.content:
                news = json.loads(line)
                if news.get("status") == "success":
                    return True
                if (tenths := 10 * news.get("completed", 0) // news.get("total", 1)) > reported:
                    reported = tenths
                    announce(f"  {tenths}0%")
    return False
