"""The models that the settings name."""

import asyncio
import sys
from contextlib import AsyncExitStack
from dataclasses import replace
from urllib.parse import urlsplit

from rapport_memory.models.chat import ChatModel
from rapport_memory.models.config import ModelConfig, Provider
from rapport_memory.models.embedder import Embedder, LocalEmbedder, RemoteEmbedder
from rapport_memory.models.errors import ModelError
from rapport_memory.models.meter import Meter
from rapport_memory.models.providers import OPENAI_URL
from rapport_memory.models.transcriber import Transcriber
from rapport_service.embedded.home import cache_folder
from rapport_service.embedded.model import tryout_model
from rapport_service.settings import TRYOUT, Settings

TRYOUT_PROMPT_TOKENS = 4_000
TRYOUT_TIMEOUT = 600  # it reads a long prompt for minutes on a small machine
TRYOUT_NOTICE = (
    "Using the try-out model, which is small and often wrong.\nFor a better one, set "
    "OPENAI_API_KEY, or OPENAI_BASE_URL and RAPPORT_MODEL."
)
NO_MODEL = (
    "No model is set. Set OPENAI_API_KEY, or OPENAI_BASE_URL and RAPPORT_MODEL; "
    f"RAPPORT_MODEL={TRYOUT} uses the small try-out model."
)


class TryoutChat(ChatModel):
    """The local model, started when it is first needed and stopped with `stack`."""

    def __init__(self, meter: Meter, stack: AsyncExitStack, prompt_tokens: int | None) -> None:
        config = ModelConfig(
            TRYOUT,
            timeout=TRYOUT_TIMEOUT,
            options={"temperature": 0},
            prompt_tokens=prompt_tokens or TRYOUT_PROMPT_TOKENS,
            is_small=True,
        )
        super().__init__(config, meter)
        self._servers, self._starting = stack, asyncio.Lock()

    async def ready(self) -> None:
        async with self._starting:
            if not self.config.base_url:
                print(TRYOUT_NOTICE, file=sys.stderr)
                model = await self._servers.enter_async_context(tryout_model())
                self.config = replace(self.config, name=model.name, base_url=model.base_url)
        await super().ready()


class MissingChat(ChatModel):
    """Stands where no model is set, so that whatever needs none still works."""

    def __init__(self, meter: Meter) -> None:
        super().__init__(ModelConfig("", prompt_tokens=TRYOUT_PROMPT_TOKENS), meter)

    async def ready(self) -> None:
        raise ModelError(NO_MODEL)


def chat_models(
    settings: Settings, meter: Meter, stack: AsyncExitStack, *, may_try_out: bool
) -> tuple[ChatModel, ChatModel]:
    """Make the model that answers, and the one that learns and summarises. `stack` closes them."""
    chat: ChatModel
    if settings.has_model:
        chat, background = (ChatModel(config, meter) for config in model_configs(settings))
    elif may_try_out or settings.model == TRYOUT:
        chat = background = TryoutChat(meter, stack, settings.prompt_tokens)
    else:
        chat = background = MissingChat(meter)
    stack.push_async_callback(chat.close)
    stack.push_async_callback(background.close)
    return chat, background


def model_configs(settings: Settings) -> tuple[ModelConfig, ModelConfig]:
    """Describe the answering and the background model. The second defaults to the first."""
    url = settings.base_url
    is_openai = url is None or f".{urlsplit(url).hostname}".endswith(".api.openai.com")
    at_endpoint = ModelConfig(
        settings.model,
        url,
        settings.api_key,
        settings.model_timeout,
        Provider.OPENAI if is_openai else Provider.COMPATIBLE,
        prompt_tokens=settings.prompt_tokens,
    )
    answering = replace(
        _named(settings.model, at_endpoint, settings), options=settings.model_options
    )
    background = answering
    if (name := settings.background_model) and name != settings.model:
        home = at_endpoint if name.startswith(f"{Provider.OPENAI}:") else answering
        background = replace(_named(name, home, settings), options={})
    options = settings.background_model_options or background.options
    return answering, replace(background, options=options)


def _named(name: str, home: ModelConfig, settings: Settings) -> ModelConfig:
    """Follow a `PROVIDER:NAME` to its provider. Any other name is one of `home`'s models."""
    prefix, _, model = name.partition(":")
    if prefix == Provider.OPENAI and home.provider is Provider.OPENAI:
        return replace(home, name=model)
    for provider, url, key in (
        (Provider.ANTHROPIC, settings.anthropic_base_url, settings.anthropic_api_key),
        (Provider.GOOGLE, settings.google_base_url, settings.google_api_key),
    ):
        # Some gateways name their models in the same way. Without a key, the gateway is meant.
        if prefix == provider and (key or not settings.base_url):
            return replace(home, name=model, provider=provider, base_url=url, api_key=key)
    return replace(home, name=name)


def transcriber_of(settings: Settings, meter: Meter) -> Transcriber | None:
    """The chat endpoint's key goes to that endpoint only."""
    if not settings.transcription_model:
        return None
    url, key = settings.transcription_url, settings.transcription_key
    if not url:
        url, key = settings.base_url or OPENAI_URL, key or settings.api_key
    return Transcriber(settings.transcription_model, url, key, 2 * settings.model_timeout, meter)


def embedder_of(settings: Settings) -> Embedder:
    if settings.embedder_url:
        return RemoteEmbedder(settings.embedder, settings.embedder_url, settings.embedder_key)
    return LocalEmbedder(settings.embedder, cache_folder() / "embedders")
