"""`ChatOpenAI` for servers that add to OpenAI's API.

`ChatOpenAI` drops the fields that it does not know. Gemini keeps a thought signature in one,
DeepSeek and OpenRouter their reasoning, and each refuses the next request without it.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self
from uuid import uuid4

import openai
from langchain_core.language_models import LanguageModelInput
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.utils import get_pydantic_field_names
from langchain_openai import ChatOpenAI
from openai.resources.chat import AsyncCompletions
from openai.resources.responses import AsyncResponses

from rapport_memory.models.features import PROVIDER_FIELDS
from rapport_memory.models.sse import LenientDecoder

_STANDARD = {"role", "content", "refusal", "tool_calls", "function_call", "audio", "annotations"}
_STANDARD |= {"id", "index", "type", "function", "channel"}  # a call's own, and Groq's chunk label
_STREAMED = {"reasoning", "reasoning_content", "reasoning_text", "text", "summary"}
_OPENAI = re.compile(r"\b(gpt-|o)\d")
_RESPONSES = set(inspect.signature(AsyncResponses.create).parameters)
# Given a `response_format`, the SDK would parse the answer, and raise on JSON in a code fence.
_COMPLETIONS = set(inspect.signature(AsyncCompletions.create).parameters) - {"response_format"}


class CompatibleChatOpenAI(ChatOpenAI):
    """Sends back a streamed message's unknown fields, and passes unknown options in the body."""

    sends_key: bool = True
    keeps_max_tokens: bool = False  # `ChatOpenAI` gives it a new name, which many servers ignore

    @classmethod
    def with_options(cls, fields: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        known = get_pydantic_field_names(cls)
        body = {name: value for name, value in options.items() if name not in known}
        own = {name: value for name, value in options.items() if name in known}
        own["keeps_max_tokens"] = "max_tokens" in options and not _OPENAI.search(fields["model"])
        model = cls(**{**fields, **own, "model_kwargs": body | own.get("model_kwargs", {})})
        model.root_async_client._make_sse_decoder = LenientDecoder
        return model

    def _convert_chunk_to_generation_chunk(
        self,
        chunk: dict[str, Any],
        default_chunk_class: type,
        base_generation_info: dict[str, Any] | None,
    ) -> ChatGenerationChunk | None:
        [choice, *_] = chunk.get("choices") or [{}]
        delta = choice["delta"] = choice.get("delta") or {}  # Azure's filter results have none
        for call in delta.get("tool_calls") or ():
            if (call.get("function") or {}).get("name"):  # Gemini's calls have no id
                call["id"] = call.get("id") or uuid4().hex[:9]
        converted = super()._convert_chunk_to_generation_chunk(
            chunk, default_chunk_class, base_generation_info
        )
        if converted and any(map(_unknown, [delta, *(delta.get("tool_calls") or ())])):
            # Inside a list of its own, where LangChain's merging of chunks leaves it alone.
            converted.message.additional_kwargs[PROVIDER_FIELDS] = [[delta]]
        return converted

    def _create_chat_result(
        self, response: Any, generation_info: dict[str, Any] | None = None
    ) -> ChatResult:
        for choice in getattr(response, "choices", None) or ():
            choice.message.role = "assistant"  # a few servers leave it out
        return super()._create_chat_result(response, generation_info)

    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, stop=stop, **kwargs)
        if self.use_responses_api:
            payload.pop("stream_options", None)  # it always reports usage
        else:
            messages = self._convert_input(input_).to_messages()
            for message, sent in zip(messages, payload["messages"], strict=True):
                for [delta] in message.additional_kwargs.get(PROVIDER_FIELDS, ()):
                    _restore(sent, delta)
            if self.keeps_max_tokens and "max_completion_tokens" in payload:
                payload["max_tokens"] = payload.pop("max_completion_tokens")
        if not self.sends_key:
            payload["extra_headers"] = {"Authorization": openai.omit}
        known = _RESPONSES if self.use_responses_api else _COMPLETIONS
        body = {name: payload.pop(name) for name in list(payload) if name not in known}
        return payload | {"extra_body": body | payload.get("extra_body", {})}


def _unknown(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in fields.items() if k not in _STANDARD and v not in (None, [])}


def _restore(message: dict[str, Any], delta: Mapping[str, Any]) -> None:
    """Add one chunk's unknown fields to a message, and those of its calls to theirs."""
    _merge(message, _unknown(delta))
    calls = defaultdict(dict, {call["id"]: call for call in message.get("tool_calls", ())})
    by_index = dict(enumerate(calls))
    for call in delta.get("tool_calls") or ():
        _merge(calls[call.get("id") or by_index.get(call.get("index"))], _unknown(call))


def _merge(whole: dict[str, Any], part: Mapping[str, Any]) -> None:
    """Join text that came in pieces. Of any other value, such as a signature, the last holds."""
    for key, value in part.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            for item in value:
                _merge_item(whole.setdefault(key, []), item)
        elif isinstance(value, str) and key in _STREAMED:
            whole[key] = (whole.get(key) or "") + value
        elif value or key not in whole:
            whole[key] = value


def _merge_item(items: list[Any], item: Any) -> None:
    """Continue the last item where this is a further piece of it, as OpenRouter's details are."""
    last = items[-1] if items else None
    if not (isinstance(item, dict) and "index" in item):
        items.append(item)
    elif isinstance(last, dict) and all(
        item.get(key) in (None, last.get(key)) for key in ("index", "type", "id")
    ):
        _merge(last, item)
    else:
        items.append(dict(item))
