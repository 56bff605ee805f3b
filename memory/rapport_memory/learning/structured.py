"""Ask a model for JSON, and read it however it is wrapped."""

import json
import re
from contextlib import suppress
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage

from rapport_memory.ids import AccountId
from rapport_memory.models.chat import ChatModel, Schema
from rapport_memory.models.errors import ModelUnavailable


class UnusableAnswer(ModelUnavailable):
    def __init__(self) -> None:
        super().__init__(
            "The model did not answer with the JSON that learning asks for. Set "
            "RAPPORT_BACKGROUND_MODEL to a model with structured output."
        )


def object_of(**properties: Schema) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


async def ask(
    chat: ChatModel, account_id: AccountId, instructions: str, data: object, schema: Schema
) -> str:
    """Send data as JSON, which no text in it can break out of."""
    prompt = [SystemMessage(instructions), HumanMessage(json.dumps(data, ensure_ascii=False))]
    return await chat.complete(prompt, "learn", account_id, schema)


def read_object(answer: str, schema: Schema) -> dict[str, Any]:
    """Find the last whole object that starts with one of a schema's keys."""
    decoder = json.JSONDecoder(strict=False)
    keys = "|".join(schema["required"])
    for start in reversed(list(re.finditer(rf'\{{\s*"(?:{keys})"', answer))):
        with suppress(ValueError, RecursionError):
            return dict(decoder.raw_decode(answer, start.start())[0])
    raise UnusableAnswer
