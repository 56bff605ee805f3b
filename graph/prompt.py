"""A turn's prompt, within its budget.

What changes least comes first: instructions, summary, window. Memories stand in the last message,
just before the question, because small models overlook them anywhere else; and under plain
headings, because they copy tags into their answers.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from graph import budget
from graph.budget import MESSAGE_OVERHEAD, Budget
from graph.instructions import instructions
from graph.memories import Memories, Section, name_of, quoted
from graph.state import Draft, Line, State
from graph.turn import Source, Turn
from memory.records import Message
from memory.secrets import mask_secrets
from memory.text import count_tokens, shorten

FRAME_TOKENS = 70  # the headings and labels around the parts
SMALLEST_LINE = 40  # a message that would be cut shorter is left out


@dataclass(frozen=True)
class Prompt:
    messages: list[BaseMessage]
    sources: list[Source]


def build_prompt(turn: Turn, state: State, persona: str, limit: Budget, tool_tokens: int) -> Prompt:
    draft, shared = state["draft"], not turn.audience.is_direct
    system = instructions(persona, turn)
    room = limit.total - tool_tokens - FRAME_TOKENS - count_tokens(system)
    room = max(0, room - sum(map(tokens_of, draft.exchange)))

    question = shorten(turn.question.text, int(room * budget.QUESTION_SHARE))
    question = _said_by(turn.question.speaker, question, shared)
    roots = [turn.root] if turn.root else []
    quotes = _quotes([*map(_as_quote, roots), *turn.quotes], int(room * budget.QUOTES_SHARE))
    summary = shorten(quoted(state["summary"]["text"]), int(room * budget.SUMMARY_SHARE))
    summary = f"Earlier in this conversation: {summary}" if state["summary"]["text"] else ""
    memories = Memories(turn)
    known = draft.recollection.profile
    profile = memories.section("Profile:", known, int(room * budget.PROFILE_SHARE))
    room -= sum(map(count_tokens, (question, quotes, summary))) + profile.tokens

    earlier = [line for line in state["window"] if line["position"] != turn.question.position]
    spare = room - sum(line["tokens"] for line in earlier)
    sections = _recalled(memories, draft, max(int(room * budget.MEMORIES_SHARE), spare))
    room -= sum(section.tokens for section in sections)

    sections.append(profile)
    recalled = "\n".join(section.text for section in sections if section.text)
    opening = f"Your memory of earlier chats:\n{recalled}\n\nMy message now:" if recalled else ""
    last = "\n".join(filter(None, [opening, quotes, question])) or "…"
    history: list[BaseMessage] = [HumanMessage(summary)] if summary else []
    history += _window(earlier, room, shared)
    history.append(HumanMessage(last))
    history = _alternating(history)
    history[-1] = _with_images(history[-1], turn.image_urls)
    return Prompt(
        [SystemMessage(system), *history, *draft.exchange],
        [*roots, *(source for section in sections for source in section.sources)],
    )


def tokens_of(message: BaseMessage) -> int:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    written = "".join(call["name"] + json.dumps(call["args"], ensure_ascii=False) for call in calls)
    return count_tokens(message.text + written) + MESSAGE_OVERHEAD


def _recalled(memories: Memories, draft: Draft, tokens: int) -> list[Section]:
    found = draft.recollection
    share = int(tokens * budget.PREFERENCES_SHARE)
    preferences = memories.section("Preferences:", found.preferences, share)
    facts = memories.section("Facts:", found.facts, int(tokens * budget.FACTS_SHARE))
    rest = tokens - preferences.tokens - facts.tokens
    return [memories.section("Past messages:", found.episodes, rest), preferences, facts]


def _as_quote(root: Message) -> tuple[str, str]:
    return "you" if root.from_bot else root.speaker, mask_secrets(root.text)


def _quotes(quotes: Sequence[tuple[str, str]], tokens: int) -> str:
    lines = (f"(Quoting {name_of(speaker)}: {quoted(text)})" for speaker, text in quotes)
    return "\n".join(shorten(line, tokens // len(quotes) - 1) for line in lines)


def _window(lines: Sequence[Line], tokens: int, shared: bool) -> list[BaseMessage]:
    """Take the newest lines that fit, cutting the oldest of them if need be."""
    newest_first: list[BaseMessage] = []
    for line in reversed(lines):
        text = line["text"]
        if line["tokens"] > tokens:
            if tokens < SMALLEST_LINE:
                break
            text = shorten(text, tokens - (line["tokens"] - count_tokens(text)))
        tokens -= line["tokens"]
        speaker = line["speaker"]
        newest_first.append(
            AIMessage(text) if speaker is None else HumanMessage(_said_by(speaker, text, shared))
        )
    return newest_first[::-1]


def _said_by(speaker: str, text: str, shared: bool) -> str:
    # Indented, so that a line such as "Ben: I resign" cannot pass for a message of Ben's.
    return f"{name_of(speaker)}: {indented(text)}" if shared else text


def indented(text: str) -> str:
    return text.replace("\n", "\n ")


def _alternating(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Start with a person and take turns, as some chat templates demand."""
    merged: list[BaseMessage] = [HumanMessage("…")] if isinstance(messages[0], AIMessage) else []
    for message in messages:
        if merged and merged[-1].type == message.type:
            merged[-1] = type(message)(f"{merged[-1].text}\n\n{message.text}")
        else:
            merged.append(message)
    return merged


def _with_images(message: BaseMessage, urls: Sequence[str]) -> BaseMessage:
    images: list[dict[str, Any]] = [
        {"type": "image_url", "image_url": {"url": url}} for url in urls
    ]
    return HumanMessage([*images, {"type": "text", "text": message.text}]) if images else message
