"""The chat models and the embedder, tried with made-up text."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from importlib import import_module

from langchain_core.messages import HumanMessage

from bots.platform import Finding
from memory.ids import AccountId
from memory.learning.extraction import extract
from memory.learning.structured import UnusableAnswer
from memory.models.chat import ChatModel
from memory.models.errors import ModelError
from service import platforms
from service.models import NO_MODEL, chat_models, embedder_of
from service.settings import TRYOUT, Settings

PROBE = (HumanMessage("Reply with the word OK."),)
TOOL = {
    "type": "function",
    "function": {
        "name": "search_memory",
        "description": "Search what is remembered.",
        "parameters": {"type": "object", "properties": {"query": {"type": "string"}}},
    },
}
TRYOUT_UNCHECKED = (
    "The try-out model is small, often wrong and without tools, and was not started for this "
    "check. For real use set OPENAI_API_KEY, or OPENAI_BASE_URL, and RAPPORT_MODEL."
)
NO_TOOLS = (
    "The model refuses tools. It still gets recalled memories, but cannot search for more or use "
    "RAPPORT_TOOLS. Choose a RAPPORT_MODEL that takes them."
)
NO_SCHEMAS = (
    "The model refuses JSON schemas, so learning fails more often. Set RAPPORT_BACKGROUND_MODEL "
    "to a model with structured output."
)


async def import_model_client() -> None:
    """Import it in a thread. On the event loop it takes seconds, in which other calls time out."""
    for module in ("langchain_openai", "openai.resources.chat"):
        await asyncio.to_thread(import_module, module)


async def check_models(settings: Settings) -> AsyncIterator[Finding]:
    if settings.model == TRYOUT:
        yield Finding("Model", TRYOUT_UNCHECKED, warning=True)
    elif not settings.has_model:
        is_needed = bool(platforms.configured(settings))  # `chat` alone falls back on the try-out
        yield Finding("Model", NO_MODEL, fault=is_needed, warning=not is_needed)
    else:
        async with AsyncExitStack() as stack:
            chat, background = chat_models(settings, _uncounted, stack, may_try_out=False)
            stack.push_async_callback(chat.close)
            stack.push_async_callback(background.close)
            yield (streaming := await _streaming(chat))
            if chat.refusals["tools"]:
                yield Finding("Tools", NO_TOOLS, warning=True)
            elif not streaming.fault:
                yield Finding("Tools", "The model accepts them.")
            if not streaming.fault or background.config != chat.config:
                yield await _structured_output(background)


async def check_embedder(settings: Settings) -> AsyncIterator[Finding]:
    [vector] = await embedder_of(settings).embed(["Does this work?"])
    yield Finding("Embedder", f"{settings.embedder} gives {len(vector)} dimensions.")


async def _streaming(chat: ChatModel) -> Finding:
    try:
        reply = await chat.answer(PROBE, None, lambda text: None, [TOOL])
    except ModelError as error:
        return Finding("Model", str(error), fault=True)
    if not (reply.text.strip() or reply.tool_calls):
        return Finding("Model", "Its answer was empty. Check RAPPORT_MODEL.", fault=True)
    return Finding("Model", f"{chat.config.name} streams its answers.")


async def _structured_output(chat: ChatModel) -> Finding:
    subject = "Structured output"
    try:
        await extract(chat, AccountId(0), "I live in Lisbon.")
    except ModelError as error:
        is_weak = isinstance(error, UnusableAnswer)
        return Finding(subject, str(error), fault=not is_weak, warning=is_weak)
    if chat.refusals.total():
        return Finding(subject, NO_SCHEMAS, warning=True)
    return Finding(subject, f"{chat.config.name} follows learning's schema.")


async def _uncounted(account_id: AccountId | None, purpose: str, read: int, written: int) -> None:
    """Count nothing: the database may be down, and a check writes nothing to it."""
