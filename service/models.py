"""The models that the settings name."""

import asyncio
import sys
from contextlib import AsyncExitStack
from dataclasses import replace

from memory.models.chat import REFUSALS_TO_GIVE_UP, ChatModel, Meter, ModelConfig
from memory.models.embedder import Embedder, LocalEmbedder, RemoteEmbedder
from memory.models.errors import ModelError
from service.embedded.home import cache_folder
from service.embedded.model import tryout_model
from service.settings import TRYOUT, Settings

OPENAI_URL = "https://api.openai.com/v1"
TRYOUT_TIMEOUT = 600  # it reads a long prompt for minutes on a small machine
TRYOUT_NOTICE = (
    "Using the try-out model, which is small and often wrong. For a better one, set "
    "OPENAI_API_KEY, or OPENAI_BASE_URL and RAPPORT_MODEL."
)
NO_MODEL = (
    "No model is set. Set OPENAI_API_KEY, or OPENAI_BASE_URL and RAPPORT_MODEL; "
    f"RAPPORT_MODEL={TRYOUT} uses the small try-out model."
)


class TryoutChat(ChatModel):
    """The local model, started when it is first needed and stopped with `stack`."""

    def __init__(self, meter: Meter, stack: AsyncExitStack) -> None:
        super().__init__(ModelConfig("", "", timeout=TRYOUT_TIMEOUT, temperature=0), meter)
        self.refusals["tools"] = REFUSALS_TO_GIVE_UP
        self._stack, self._starting = stack, asyncio.Lock()

    async def ready(self) -> None:
        async with self._starting:
            if not self.config.base_url:
                print(TRYOUT_NOTICE, file=sys.stderr)
                model = await self._stack.enter_async_context(tryout_model())
                self.config = replace(self.config, name=model.name, base_url=model.base_url)


class MissingChat(ChatModel):
    """Stands where no model is set, so that whatever needs none still works."""

    def __init__(self, meter: Meter) -> None:
        super().__init__(ModelConfig("", ""), meter)

    async def ready(self) -> None:
        raise ModelError(NO_MODEL)


def chat_models(
    settings: Settings, meter: Meter, stack: AsyncExitStack, *, may_try_out: bool
) -> tuple[ChatModel, ChatModel]:
    """Make the model that answers, and the one that learns and summarises."""
    if settings.has_model:
        url = settings.base_url or OPENAI_URL
        config = ModelConfig(settings.model, url, settings.api_key, settings.model_timeout)
        background = replace(config, name=settings.background_model or settings.model)
        return ChatModel(config, meter), ChatModel(background, meter)
    tries_out = may_try_out or settings.model == TRYOUT
    chat = TryoutChat(meter, stack) if tries_out else MissingChat(meter)
    return chat, chat


def embedder_of(settings: Settings) -> Embedder:
    if settings.embedder_url:
        return RemoteEmbedder(settings.embedder, settings.embedder_url, settings.embedder_key)
    return LocalEmbedder(settings.embedder, cache_folder() / "embedders")
