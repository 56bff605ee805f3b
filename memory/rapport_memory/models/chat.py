"""The one interface to a chat model, whoever provides it. Callers decide when to try again."""

import asyncio
import logging
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Mapping,
    Sequence,
)
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from functools import cached_property
from typing import Any, cast

from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks

from rapport_memory.db.database import DatabaseDown
from rapport_memory.ids import AccountId
from rapport_memory.models import features
from rapport_memory.models.config import ModelConfig, Provider
from rapport_memory.models.errors import (
    KeyRefused,
    ModelError,
    ModelNotFound,
    ModelSilent,
    ModelUnavailable,
    RequestRefused,
    WrongApi,
    translated,
)
from rapport_memory.models.features import Feature, Refusals
from rapport_memory.models.meter import Meter, Purpose, TokenUsage, was_shortened
from rapport_memory.models.providers import build_clients
from rapport_memory.models.replies import ModelReply, read_stream, reply_from

log = logging.getLogger(__name__)

MOST_PROMPT_TOKENS = 128_000
PROMPT_TOKENS_IF_UNKNOWN = 32_000
FEWEST_PROMPT_TOKENS = 2_000
ANSWER_TOKENS = 16_000  # left free in a large window, for reasoning and the answer
LOWERED_SECONDS = 3600
METERING_SECONDS = 2  # for a call that broke off, which may be because the process is stopping
SHORTENED = (
    "The endpoint read only a part of a prompt, and did not say so. Give the model a larger window "
    "(for Ollama, OLLAMA_CONTEXT_LENGTH), or lower RAPPORT_PROMPT_TOKENS."
)

Schema = Mapping[str, Any]
Send = Callable[[BaseChatModel, Collection[Feature]], Awaitable[AIMessage]]


class ChatModel:
    """Calls fail only with a `ModelError`. What an endpoint refuses is left out, but for tools."""

    def __init__(self, config: ModelConfig, meter: Meter) -> None:
        self.config, self._meter = config, meter
        self.refusals = Refusals()
        self._stack = AsyncExitStack()
        self._lowered_to, self._lowered_until = 0, 0.0

    async def ready(self) -> None:
        """Return once the model can be called. One that starts on demand does so here."""
        if "_clients" not in vars(self):  # on the event loop, the imports would stall all else
            await asyncio.to_thread(getattr, self, "_clients")

    async def close(self) -> None:
        await self._stack.aclose()

    @property
    def profile(self) -> ModelProfile:
        """What LangChain knows of this model, which may be nothing."""
        return self._clients[0].profile or {}

    @property
    def takes_tools(self) -> bool:
        return not (self.config.is_small or self.refusals.is_paused(Feature.TOOLS))

    @property
    def prompt_tokens(self) -> int:
        """The most tokens that one prompt may have."""
        if time.monotonic() < self._lowered_until:
            return self._lowered_to
        if self.config.prompt_tokens:
            return self.config.prompt_tokens
        if not (window := self.profile.get("max_input_tokens")):
            return PROMPT_TOKENS_IF_UNKNOWN
        return min(window - min(ANSWER_TOKENS, window // 4), MOST_PROMPT_TOKENS)

    def lower_prompt_tokens(self, tokens: int) -> None:
        """Keep prompts to a size that worked after a larger one did not, for the next hour."""
        self._lowered_to, self._lowered_until = tokens, time.monotonic() + LOWERED_SECONDS
        log.warning(
            "The endpoint found a prompt too long, and took a smaller one. Set "
            "RAPPORT_PROMPT_TOKENS=%d, or give the model a larger window.",
            tokens,
        )

    async def answer(
        self,
        prompt: Sequence[BaseMessage],
        account_id: AccountId | None,
        show: Callable[[str], None],
        tools: Sequence[Schema] = (),
        *,
        must_answer: bool = False,
    ) -> ModelReply:
        """Stream an answer or tool calls, handing `show` the readable text so far."""
        # The other clients time a silence themselves, by the byte, so keep-alive comments count.
        silence = self.config.timeout if self.config.provider is Provider.GOOGLE else None
        no_calls: Any = {"type": "none"} if self.config.provider is Provider.ANTHROPIC else "none"
        received: list[AIMessageChunk] = []

        async def send(client: BaseChatModel, using: Collection[Feature]) -> AIMessage:
            choice = no_calls if must_answer else None
            model = client.bind_tools([*map(dict, tools)], tool_choice=choice) if tools else client
            options: dict[str, Any] = {}
            if Feature.USAGE in using:
                options["stream_options"] = {"include_usage": True}
            stream = model.astream(features.prompt_with(using, self.config, prompt), **options)
            async with aclosing(cast(AsyncGenerator[AIMessageChunk, None], stream)) as chunks:
                received.clear()
                return await read_stream(_copied(chunks, received), show, silence)

        async with self._metering_failure(prompt, "answer", account_id, received):
            message = await self._negotiate(send, features.for_answer(self.config, prompt))
        return await self._metered(prompt, message, "answer", account_id)

    async def complete(
        self,
        prompt: Sequence[BaseMessage],
        purpose: Purpose,
        account_id: AccountId | None,
        schema: Schema | None = None,
    ) -> str:
        """Get a whole text. With a JSON schema, ask for such JSON; the caller still checks it."""
        seconds = 2 * self.config.timeout  # nothing arrives until the text is whole

        async def send(client: BaseChatModel, using: Collection[Feature]) -> AIMessage:
            options: dict[str, Any] = {"timeout": seconds}
            if schema and Feature.SCHEMA in using:
                shape = {"name": schema.get("title", "answer"), "schema": schema, "strict": True}
                options["response_format"] = {"type": "json_schema", "json_schema": shape}
            async with asyncio.timeout(seconds):
                return await client.ainvoke(list(prompt), **options)

        async with self._metering_failure(prompt, purpose, account_id):
            message = await self._negotiate(send, [Feature.SCHEMA] if schema else [])
        reply = await self._metered(prompt, message, purpose, account_id)
        if reply.cut_short:
            raise ModelUnavailable("The model's text was cut short. Check RAPPORT_MODEL_OPTIONS.")
        return reply.text

    async def _negotiate(self, send: Send, optional: Sequence[Feature]) -> AIMessage:
        """Send with as many of the optional features as the endpoint takes."""
        await self.ready()
        wanted = [feature for feature in optional if not self.refusals.is_paused(feature)]
        for using in features.subsets(wanted):
            try:
                message = await self._send_to_any_api(send, using)
                break
            except RequestRefused as refusal:
                if not using or isinstance(refusal, WrongApi):
                    raise
        for feature in wanted:
            self.refusals.record(feature, is_refused=feature not in using)
        return message

    async def _send_to_any_api(self, send: Send, using: Collection[Feature]) -> AIMessage:
        """Use the usual client. If the endpoint asks for another API, keep the first that works."""
        usual, *others = self._clients
        try:
            return await self._send(send, usual, using)
        except WrongApi:
            is_settled = True
            for client in others:
                try:
                    message = await self._send(send, client, using)
                except (RequestRefused, ModelNotFound, KeyRefused):  # a proxy may forbid the route
                    continue
                except ModelUnavailable:
                    if client is others[-1]:
                        raise
                    is_settled = False  # the better API may only be down for now
                    continue
                if is_settled:
                    self._clients.sort(key=lambda each: each is not client)
                return message
            raise

    async def _send(
        self, send: Send, client: BaseChatModel, using: Collection[Feature]
    ) -> AIMessage:
        try:
            return await send(client, using)
        except ModelError:
            raise
        except Exception as error:  # three SDKs, their HTTP libraries, and whatever a server sends
            raise translated(error, self.config.provider) from None

    @asynccontextmanager
    async def _metering_failure(
        self,
        prompt: Sequence[BaseMessage],
        purpose: Purpose,
        account_id: AccountId | None,
        received: Sequence[AIMessageChunk] = (),
    ) -> AsyncIterator[None]:
        """Count a call that is cancelled, times out or breaks off. A refused one costs nothing."""
        try:
            yield
        except (ModelError, asyncio.CancelledError) as error:
            if received or isinstance(error, ModelSilent | asyncio.CancelledError):
                so_far = add_ai_message_chunks(AIMessageChunk(content=""), *received)
                usage = TokenUsage.of_unfinished(prompt, so_far)
                with suppress(DatabaseDown, TimeoutError):
                    async with asyncio.timeout(METERING_SECONDS):
                        await self._meter(account_id, purpose, usage)
            raise

    async def _metered(
        self,
        prompt: Sequence[BaseMessage],
        message: AIMessage,
        purpose: Purpose,
        account_id: AccountId | None,
    ) -> ModelReply:
        await self._meter(account_id, purpose, TokenUsage.of(prompt, message))
        if self.config.provider is Provider.COMPATIBLE and was_shortened(prompt, message):
            log.warning(SHORTENED)
        return reply_from(message)

    @cached_property
    def _clients(self) -> list[BaseChatModel]:
        return build_clients(self.config, self._stack)


async def _copied(
    chunks: AsyncIterator[AIMessageChunk], into: list[AIMessageChunk]
) -> AsyncIterator[AIMessageChunk]:
    async for chunk in chunks:
        into.append(chunk)
        yield chunk
