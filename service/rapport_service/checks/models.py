"""The chat models and the embedder, tried with made-up text."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from secrets import token_hex

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from rapport_bots.platform.findings import Finding
from rapport_graph.model_call import NO_TOOLS
from rapport_memory.ids import AccountId
from rapport_memory.learning.extraction import extract
from rapport_memory.learning.structured import UnusableAnswer
from rapport_memory.models.chat import PROMPT_TOKENS_IF_UNKNOWN, SHORTENED, ChatModel
from rapport_memory.models.config import Provider
from rapport_memory.models.errors import ModelError, PromptTooLong, RequestRefused
from rapport_memory.models.features import Feature
from rapport_memory.models.meter import TokenUsage, was_shortened
from rapport_memory.models.replies import ModelReply
from rapport_service import platforms
from rapport_service.checks.languages import check_languages
from rapport_service.checks.learning import check_learning
from rapport_service.models import NO_MODEL, chat_models, embedder_of
from rapport_service.settings import TRYOUT, Settings

PROBE = (HumanMessage("Reply with the word OK."),)
TOOL_PROBE = HumanMessage("Use search_memory to find my locker's number, and tell it to me.")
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
NO_SCHEMAS = (
    "The model refuses JSON schemas, so learning fails more often. Set RAPPORT_BACKGROUND_MODEL "
    "to a model with structured output."
)


@asynccontextmanager
async def unmetered_models(settings: Settings) -> AsyncIterator[tuple[ChatModel, ChatModel]]:
    """Open the answering and the background model, without the database, which may be down."""

    async def count_nothing(account_id: AccountId | None, purpose: str, usage: TokenUsage) -> None:
        pass

    async with AsyncExitStack() as stack:
        yield chat_models(settings, count_nothing, stack, may_try_out=True)


async def check_models(settings: Settings) -> AsyncIterator[Finding]:
    if settings.model == TRYOUT:
        yield Finding("Model", TRYOUT_UNCHECKED, warning=True)
    elif not settings.has_model:
        is_needed = bool(platforms.configured(settings))  # `chat` alone falls back on the try-out
        yield Finding("Model", NO_MODEL, fault=is_needed, warning=not is_needed)
    else:
        async with unmetered_models(settings) as (chat, background):
            yield (streaming := await _streaming(chat))
            if not streaming.fault:
                yield await _tool_round_trip(chat)
                yield await _prompt_size(chat)
            is_apart = background.config != chat.config
            if is_apart or not streaming.fault:
                yield (structured := await _structured_output(background))
                if not structured.fault:
                    yield await check_learning(background, verbatim=settings.verbatim_facts)
            if not streaming.fault:
                for finding in dict.fromkeys(deprecation(chat) + deprecation(background)):
                    yield finding


async def check_embedder(settings: Settings) -> AsyncIterator[Finding]:
    embedder = embedder_of(settings)
    [vector] = await embedder.embed(["Does this work?"])
    yield Finding("Embedder", f"{settings.embedder} gives {len(vector)} dimensions.")
    async for finding in check_languages(settings, embedder):
        yield finding


def deprecation(chat: ChatModel) -> list[Finding]:
    """Warn of a model that LangChain lists as deprecated."""
    if chat.profile.get("status") != "deprecated":
        return []
    detail = f"{chat.config.name} is deprecated, and its provider will turn it off. Choose another."
    return [Finding("Model", detail, warning=True)]


async def _streaming(chat: ChatModel) -> Finding:
    try:
        reply = await chat.answer(PROBE, None, _show_nothing)
    except ModelError as error:
        return Finding("Model", str(error), fault=True)
    if not (reply.text or reply.calls_tools):
        return Finding("Model", "Its answer was empty. Check RAPPORT_MODEL.", fault=True)
    return Finding("Model", f"{chat.config.name} streams its answers.")


async def _tool_round_trip(chat: ChatModel) -> Finding:
    prompt: list[BaseMessage] = [TOOL_PROBE]
    try:
        reply = await chat.answer(prompt, None, _show_nothing, [TOOL])
        if not reply.message.tool_calls:
            detail = "The model takes them, but called none when asked to. Check RAPPORT_MODEL."
            return Finding("Tools", detail, warning=True)
        prompt += [reply.message, *_results_for(reply)]
        await chat.answer(prompt, None, _show_nothing, [TOOL])
    except ModelError as error:
        if len(prompt) > 1:
            detail = f"The model calls them, but the request with their result fails. {error}"
            return Finding("Tools", detail, fault=True)
        detail = NO_TOOLS if isinstance(error, RequestRefused) else str(error)
        return Finding("Tools", detail, warning=True)
    return Finding("Tools", "The model calls them, and takes their results.")


def _results_for(reply: ModelReply) -> list[ToolMessage]:
    calls = reply.message.tool_calls
    return [ToolMessage("The locker's number is 41.", tool_call_id=call["id"]) for call in calls]


async def _prompt_size(chat: ChatModel) -> Finding:
    """Send a long prompt to a server that may be self-hosted, as some cut one without a word."""
    subject, ceiling = "Prompt size", chat.prompt_tokens
    fine = Finding(subject, f"A prompt holds up to {ceiling:,} tokens.")
    if chat.config.provider is not Provider.COMPATIBLE:
        return fine
    # " the" is one token for any model. The code comes first, so that no cache has this prompt.
    code, filler = token_hex(3), " the" * (min(ceiling, PROMPT_TOKENS_IF_UNKNOWN) - 100)
    prompt = [HumanMessage(f"The code is {code}.{filler}\nReply with the code alone.")]
    try:
        reply = await chat.answer(prompt, None, _show_nothing)
    except PromptTooLong:
        detail = f"The model takes fewer than {ceiling:,} tokens. Set RAPPORT_PROMPT_TOKENS lower."
        return Finding(subject, detail, warning=True)
    except ModelError as error:
        return Finding(subject, f"A long prompt got no answer. {error}", warning=True)
    if reply.message.usage_metadata:
        is_cut = was_shortened(prompt, reply.message)
    else:
        is_cut = code not in reply.text
    return Finding(subject, SHORTENED, warning=True) if is_cut else fine


async def _structured_output(chat: ChatModel) -> Finding:
    subject = "Structured output"
    try:
        await extract(chat, AccountId(0), "I live in Lisbon.")
    except ModelError as error:
        is_weak = isinstance(error, UnusableAnswer)
        return Finding(subject, str(error), fault=not is_weak, warning=is_weak)
    if chat.refusals.was_refused(Feature.SCHEMA):
        return Finding(subject, NO_SCHEMAS, warning=True)
    return Finding(subject, f"{chat.config.name} follows learning's schema.")


def _show_nothing(text: str) -> None:
    pass
