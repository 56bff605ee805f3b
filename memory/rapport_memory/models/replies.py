"""Reading what a model sent: its text, its tool calls, and how it ended."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks

from rapport_memory.models.errors import (
    ContentFiltered,
    ModelRefused,
    ModelUnavailable,
    OutputLimitReached,
    ToolCallFailed,
)
from rapport_memory.models.reasoning import without_reasoning
from rapport_memory.text import clean

MAX_ANSWER_CHARACTERS = 40_000  # a model that loops is cut off here

_CUT_SHORT = {
    "length": "my model reached its output limit",
    "context_exceeded": "my model's window is full",
    "content_filter": "my model's content filter stopped it",
    "interrupted": "my model's server stopped it",
}
# Reasons for which LangChain has no word. It calls some of Gemini's filters a refusal.
_OTHER_REASONS = {
    **dict.fromkeys(["SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST"], "content_filter"),
    **dict.fromkeys(["model_length", "max_tokens"], "length"),
    **dict.fromkeys(["insufficient_system_resource", "abort", "error"], "interrupted"),
}


@dataclass(frozen=True)
class ModelReply:
    message: AIMessage = field(repr=False)  # untouched, to go back to the model within the turn
    text: str = field(repr=False)  # what a person should read of it
    cut_short: str = ""  # why the text is unfinished, as a clause

    @property
    def calls_tools(self) -> bool:
        """A reply that was cut short does not: its last call may have half its arguments."""
        return not self.cut_short and bool(
            self.message.tool_calls or self.message.invalid_tool_calls
        )


async def read_stream(
    stream: AsyncIterator[AIMessageChunk], show: Callable[[str], None], silence: float | None
) -> AIMessage:
    """Join a stream's chunks, handing `show` the readable text so far.

    `silence` limits the seconds between two chunks, for a client that has no such limit itself.
    """
    chunks: list[AIMessageChunk] = []
    text, ending = "", {}
    try:
        async with asyncio.timeout(silence) as timeout:
            async for chunk in stream:
                timeout.reschedule(silence and asyncio.get_running_loop().time() + silence)
                chunks.append(chunk)
                if _ending(chunk):
                    ending = chunk.response_metadata
                if chunk.text:
                    text += chunk.text
                    show(shown := clean(without_reasoning(text, finished=False)))
                    if len(shown) > MAX_ANSWER_CHARACTERS:
                        ending = {"normalized_finish_reason": "length"}
                        break
    except Exception:
        # OpenRouter follows the end of a reply that was cut short with an error that says so.
        if ending.get("normalized_finish_reason") != "length":
            raise
    whole = add_ai_message_chunks(*chunks)
    whole.response_metadata |= ending  # a reason that is sent twice would be joined into one word
    # A few compatible servers give no reason, and end with their usage.
    is_openai_api = whole.response_metadata.get("model_provider") == "openai"
    if not (ending or (is_openai_api and whole.usage_metadata)):
        raise ModelUnavailable("The model's stream ended early. Check its endpoint.")
    message = message_chunk_to_message(whole)
    assert isinstance(message, AIMessage)
    return message


def reply_from(message: AIMessage) -> ModelReply:
    """Read a whole message. Raise the `ModelError` that says why, if it ended with no answer."""
    ending = _ending(message)
    text = clean(without_reasoning(_answer_text(message.content)))
    if ending == "refusal":
        raise ModelRefused
    if ending == "error":
        raise ToolCallFailed("The model wrote a reply that its server could not read.")
    if ending == "interrupted" and not text:
        raise ModelUnavailable("The model's server stopped before it answered. Check its endpoint.")
    if ending in _CUT_SHORT and not text:
        raise ContentFiltered if ending == "content_filter" else OutputLimitReached
    return ModelReply(message, text, _CUT_SHORT.get(ending, ""))


def _ending(message: AIMessage) -> str:
    """Give LangChain's word for why a message ended, or "" if it does not say."""
    about = message.response_metadata
    if (about.get("prompt_feedback") or {}).get("block_reason"):  # Gemini's filter on the prompt
        return "content_filter"
    if other := _OTHER_REASONS.get(str(about.get("finish_reason"))):
        return other
    return str(about.get("normalized_finish_reason") or "")


def _answer_text(content: str | Sequence[str | dict[str, Any]]) -> str:
    """Join the text blocks, but for OpenAI's commentary on the tools that it is about to call."""
    if isinstance(content, str):
        return content
    return "".join(
        block if isinstance(block, str) else block.get("text", "")
        for block in content
        if isinstance(block, str)
        or (block.get("type") == "text" and block.get("phase") != "commentary")
    )
