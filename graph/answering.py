"""Getting one usable reply out of the model."""

import asyncio
import logging
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage

from graph.turn import Turn
from memory.models.chat import ChatModel, Schema
from memory.models.errors import ModelError, ModelUnavailable

log = logging.getLogger(__name__)

BACKOFF_SECONDS = (1.0, 2.0, 4.0)
LONGEST_WAIT_SECONDS = 90  # told to wait longer, it is kinder to say so now


async def ask(
    chat: ChatModel,
    turn: Turn,
    prompt: Sequence[BaseMessage],
    tools: Sequence[Schema],
    *,
    must_answer: bool,
    backoff: Sequence[float],
) -> AIMessage:
    """Return text or tool calls. Try again after outages, and once after an empty reply."""
    waits, was_empty = list(backoff), False
    while True:
        try:
            reply = await chat.answer(
                prompt, turn.audience.speaker.id, turn.outlet.show, tools, must_answer=must_answer
            )
        except ModelUnavailable as error:
            if not waits or error.retry_after > LONGEST_WAIT_SECONDS:
                raise
            log.info("Asking the model again. %s", error)
            await asyncio.sleep(max(waits.pop(0), error.retry_after))
            continue
        if reply.tool_calls and not must_answer:
            return reply
        if reply.text:
            return AIMessage(reply.text)
        if was_empty:
            raise ModelError("The model's answer was empty twice. Check RAPPORT_MODEL.")
        # Often a tool call that could not be read or was not allowed, so offer none.
        was_empty, must_answer, tools = True, True, ()
