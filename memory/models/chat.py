"""The chat model, at any OpenAI-compatible endpoint. Callers decide when to try again."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, cast

import aiohttp
from aiohttp.http import HttpProcessingError
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    convert_to_openai_messages,
)
from langchain_core.messages.ai import UsageMetadata, add_ai_message_chunks

from memory.ids import AccountId
from memory.models.endpoint import Endpoint
from memory.models.errors import ModelUnavailable, RequestRefused
from memory.models.reasoning import without_reasoning
from memory.text import clean, count_tokens

if TYPE_CHECKING:
    from langchain_openai import ChatOpenAI

MAX_ANSWER_CHARACTERS = 40_000  # a model that loops is cut off here
REFUSALS_TO_GIVE_UP = 3  # one may have been for something else in the request

Purpose = Literal["answer", "learn", "summarize", "check"]
Meter = Callable[[AccountId | None, Purpose, int, int], Awaitable[None]]
Schema = Mapping[str, Any]


@dataclass(frozen=True)
class ModelConfig:
    name: str
    base_url: str
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 60  # seconds of silence before a call is given up
    temperature: float | None = None  # None leaves it to the endpoint: some refuse any other


class ChatModel:
    """Calls fail only with a `ModelError`. Tools and schemas are dropped where they are refused."""

    def __init__(self, config: ModelConfig, meter: Meter) -> None:
        self.config = config
        self._meter = meter
        self.refusals = Counter[str]()  # how often in a row each request option was turned down

    async def ready(self) -> None:
        """Return once the endpoint can be called. A model that starts on demand does so here."""

    async def close(self) -> None:
        if "_endpoint" in vars(self):
            await self._endpoint.close()

    async def answer(
        self,
        prompt: Sequence[BaseMessage],
        account_id: AccountId | None,
        show: Callable[[str], None],
        tools: Sequence[Schema] = (),
        *,
        must_answer: bool = False,
    ) -> AIMessage:
        """Stream an answer or tool calls, handing `show` the readable text so far."""
        options: dict[str, Any] = {"stream_options": {"include_usage": True}}
        if tools:
            options["tools"] = list(tools)

        async def stream(accepted: dict[str, Any]) -> AIMessage:
            if must_answer and "tools" in accepted:
                accepted = accepted | {"tool_choice": "none"}
            chunks: list[AIMessageChunk] = []
            text = ""
            async with asyncio.timeout(self.config.timeout) as silence:
                async for chunk in self._client.astream(prompt, **accepted):
                    silence.reschedule(asyncio.get_running_loop().time() + self.config.timeout)
                    chunks.append(chunk)
                    if chunk.text:
                        text += chunk.text
                        show(clean(without_reasoning(text, finished=False)))
                    if len(text) > MAX_ANSWER_CHARACTERS:
                        return add_ai_message_chunks(*chunks)
            whole = add_ai_message_chunks(*chunks)
            if not (whole.response_metadata.get("finish_reason") or whole.usage_metadata):
                raise ModelUnavailable("The model's stream ended early. Check its endpoint.")
            return whole

        return await self._call(stream, options, prompt, "answer", account_id)

    async def complete(
        self,
        prompt: Sequence[BaseMessage],
        purpose: Purpose,
        account_id: AccountId | None,
        schema: Schema | None = None,
    ) -> str:
        """Get a whole text. With a JSON schema, ask for such JSON; the caller still checks it."""
        options: dict[str, Any] = {}
        if schema:
            shape = {"name": schema.get("title", "answer"), "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}

        async def invoke(accepted: dict[str, Any]) -> AIMessage:
            # Not through `ChatOpenAI`, which would parse the answer and reject fenced JSON.
            body = {"model": self.config.name, "messages": convert_to_openai_messages(prompt)}
            if self.config.temperature is not None:
                accepted = accepted | {"temperature": self.config.temperature}
            async with asyncio.timeout(2 * self.config.timeout):
                return _from_completion(await self._endpoint.complete(body | accepted))

        return (await self._call(invoke, options, prompt, purpose, account_id)).text

    async def _call(
        self,
        send: Callable[[dict[str, Any]], Awaitable[AIMessage]],
        options: dict[str, Any],
        prompt: Sequence[BaseMessage],
        purpose: Purpose,
        account_id: AccountId | None,
    ) -> AIMessage:
        await self.ready()
        wanted = [name for name in options if self.refusals[name] < REFUSALS_TO_GIVE_UP]
        for sent in _fewer_and_fewer(wanted):
            try:
                reply = await _translating_errors(send({name: options[name] for name in sent}))
                break
            except RequestRefused:
                if not sent:
                    raise
        for name in wanted:
            self.refusals[name] = 0 if name in sent else self.refusals[name] + 1
        if used := reply.usage_metadata:
            read, written = used["input_tokens"], used["output_tokens"]
        else:
            read, written = (
                sum(count_tokens(part.text) for part in prompt),
                count_tokens(reply.text),
            )
        await self._meter(account_id, purpose, read, written)
        return AIMessage(
            clean(without_reasoning(reply.text)),
            tool_calls=reply.tool_calls,
            invalid_tool_calls=reply.invalid_tool_calls,
        )

    @cached_property
    def _endpoint(self) -> Endpoint:
        return Endpoint(self.config.base_url, self.config.api_key)

    @cached_property
    def _client(self) -> "ChatOpenAI":
        # Imported on first use: it takes seconds, and many commands never call a model.
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(
            model=self.config.name,
            base_url=self.config.base_url,
            api_key=cast(Any, self.config.api_key or "none"),
            temperature=self.config.temperature,
            async_client=self._endpoint,
            stream_usage=False,
            stream_chunk_timeout=None,
            use_responses_api=False,
        )


def _from_completion(completion: Any) -> AIMessage:
    reply = AIMessage(completion["choices"][0]["message"].get("content") or "")
    if used := completion.get("usage"):
        read, written = (int(used.get(f"{part}_tokens") or 0) for part in ("prompt", "completion"))
        reply.usage_metadata = UsageMetadata(
            input_tokens=read, output_tokens=written, total_tokens=read + written
        )
    return reply


def _fewer_and_fewer(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for size in range(len(names), -1, -1):
        yield from combinations(names, size)


async def _translating_errors(call: Awaitable[AIMessage]) -> AIMessage:
    try:
        return await call
    except TimeoutError:
        raise ModelUnavailable(
            "The model stayed silent. Check its endpoint, or raise RAPPORT_MODEL_TIMEOUT."
        ) from None
    except (aiohttp.ClientError, HttpProcessingError):
        raise ModelUnavailable(
            "Cannot reach the model. Check OPENAI_BASE_URL, and that its server is running."
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError):
        raise ModelUnavailable(
            "The model's endpoint sent no usable answer. Check that OPENAI_BASE_URL names an "
            "OpenAI-compatible API."
        ) from None
