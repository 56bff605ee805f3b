"""The parts of a request that some endpoints refuse, and the record of which ones they do."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import combinations
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from rapport_memory.models.config import ModelConfig, Provider

PROVIDER_FIELDS = "provider_fields"  # in a message's `additional_kwargs`
REFUSALS_TO_PAUSE = 3  # one may have been for something else in the request
PAUSE_SECONDS = 600


class Feature(Enum):
    TOOLS = auto()
    SCHEMA = auto()
    PROVIDER_FIELDS = auto()  # what an endpoint added to its own message, sent back to it
    USAGE = auto()
    CACHE_BREAKPOINTS = auto()


class Refusals:
    """Leaves out a feature that keeps being refused, and tries it again after a while."""

    def __init__(self) -> None:
        self._in_a_row = Counter[Feature]()
        self._last_at: dict[Feature, float] = {}

    def was_refused(self, feature: Feature) -> bool:
        return self._in_a_row[feature] > 0

    def is_paused(self, feature: Feature) -> bool:
        return (
            self._in_a_row[feature] >= REFUSALS_TO_PAUSE
            and time.monotonic() < self._last_at[feature] + PAUSE_SECONDS
        )

    def record(self, feature: Feature, *, is_refused: bool) -> None:
        self._in_a_row[feature] = self._in_a_row[feature] + 1 if is_refused else 0
        self._last_at[feature] = time.monotonic()


def subsets(features: Sequence[Feature]) -> Iterator[tuple[Feature, ...]]:
    """Yield all the features, then ever fewer. Those listed first are given up last."""
    for size in range(len(features), -1, -1):
        yield from combinations(features, size)


def for_answer(config: ModelConfig, prompt: Sequence[BaseMessage]) -> list[Feature]:
    """List what a streamed request to this endpoint should have, but can do without."""
    wanted = {
        Feature.PROVIDER_FIELDS: any(PROVIDER_FIELDS in each.additional_kwargs for each in prompt),
        Feature.USAGE: config.provider in (Provider.OPENAI, Provider.COMPATIBLE),
        Feature.CACHE_BREAKPOINTS: bool(_breakpoint(config)),
    }
    return [feature for feature, is_wanted in wanted.items() if is_wanted]


def prompt_with(
    features: Collection[Feature], config: ModelConfig, prompt: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """Copy a prompt with the features that are part of its messages."""
    messages = list(prompt)
    if Feature.PROVIDER_FIELDS not in features:
        messages = list(map(_without_provider_fields, messages))
    if Feature.CACHE_BREAKPOINTS in features:
        for place in _repeated_up_to(messages, config):
            messages[place] = _marked(messages[place], _breakpoint(config))
    return messages


def _breakpoint(config: ModelConfig) -> Mapping[str, Any]:
    """Claude caches only up to a mark, and so does GPT from 5.6 on. Others find a prefix alone."""
    if config.provider is Provider.ANTHROPIC or "claude" in config.name:
        return {"cache_control": {"type": "ephemeral"}}
    version = re.search(r"\bgpt-(\d)(?:\.(\d+))?\b", config.name)
    if version and (int(version[1]), int(version[2] or 0)) >= (5, 6):
        return {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return {}


def _repeated_up_to(messages: Sequence[BaseMessage], config: ModelConfig) -> list[int]:
    """Find the ends of the prefixes that other requests share. Providers take four marks.

    They are the instructions, the conversation as the last turn had it, and as the next will. The
    question itself is no such end, since the next turn has it without its memories.
    """
    asked = [place for place, each in enumerate(messages) if isinstance(each, HumanMessage)]
    places = [0] * (messages[0].type == "system") + asked[-3:-1]
    if config.provider is Provider.ANTHROPIC and isinstance(messages[-1], ToolMessage):
        places.append(len(messages) - 1)  # for the next round; OpenAI marks the end by itself
    return places


def _marked(message: BaseMessage, mark: Mapping[str, Any]) -> BaseMessage:
    blocks: list[Any] = [{"type": "text", "text": message.text}]
    if isinstance(message, HumanMessage) and isinstance(message.content, list):  # with images
        blocks = message.content
    return message.model_copy(update={"content": [*blocks[:-1], {**blocks[-1], **mark}]})


def _without_provider_fields(message: BaseMessage) -> BaseMessage:
    kept = {k: v for k, v in message.additional_kwargs.items() if k != PROVIDER_FIELDS}
    return message.model_copy(update={"additional_kwargs": kept})
