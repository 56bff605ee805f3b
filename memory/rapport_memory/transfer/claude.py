"""A conversation of Claude's export."""

import re
from typing import Any

from pydantic import BaseModel

from rapport_memory.text import clean
from rapport_memory.transfer.fields import Name, OptionalName, OptionalTime, validated
from rapport_memory.transfer.json_stream import BadLine
from rapport_memory.transfer.limits import TEXT_CHARACTERS
from rapport_memory.transfer.results import Skip
from rapport_memory.transfer.trees import Node, Tree

ROOT = "00000000-0000-4000-8000-000000000000"  # the parent of a first message
# Older answers hold their reasoning, and the frames of artifacts, in their text.
_MARKUP = re.compile(
    r"<antThinking>(?:[^<]|<(?!/?antThinking>))*+</antThinking>|</?antArtifact\b[^<>]*>"
)


class ClaudeMessage(BaseModel):
    uuid: Name
    sender: str
    text: str | None = None
    content: list[Any] | None = None
    created_at: OptionalTime = None
    attachments: list[Any] | None = None
    files: list[Any] | None = None


class ClaudeConversation(BaseModel):
    chat_messages: list[Any]
    uuid: OptionalName = None
    current_leaf_message_uuid: OptionalName = None
    created_at: OptionalTime = None


def tree_of(line: int, value: Any) -> Tree:
    """Read a conversation, or raise `BadLine`. An odd message keeps its place in the tree."""
    whole = validated(ClaudeConversation, line, value)
    nodes: dict[str, Node] = {}
    for number, each in enumerate(whole.chat_messages):
        ids = each if isinstance(each, dict) else {}
        parent: str | None = str(ids.get("parent_message_uuid"))
        if parent != ROOT and parent not in nodes:  # older exports list one branch, in order
            parent = next(reversed(nodes), None)
        key = clean(str(ids.get("uuid")))
        try:
            message = validated(ClaudeMessage, line, each)
            if key in nodes:
                raise BadLine(line, 'an earlier message has the same "uuid"')
        except BadLine as fault:
            nodes[f"#{number}" if key in nodes else key] = Node(parent, fault)
        else:
            files = max(len(message.attachments or ()), len(message.files or ()))
            from_bot = message.sender == "assistant"
            nodes[key] = Node(parent, _text(message), message.created_at, from_bot, files)
    return Tree("claude", whole.uuid, nodes, whole.current_leaf_message_uuid, whole.created_at)


def _text(message: ClaudeMessage) -> str | Skip:
    if message.sender not in ("human", "assistant"):
        return Skip.SYSTEM
    # Where there are blocks, `text` repeats them with the reasoning and tool calls among them.
    blocks = [block for block in message.content or () if isinstance(block, dict)]
    said = [block.get("text") for block in blocks if block.get("type") in ("text", "voice_note")]
    parts = said if blocks else [message.text]
    text = clean("\n\n".join(part for part in parts if isinstance(part, str)))
    if len(text) > TEXT_CHARACTERS:
        return Skip.TOO_LONG
    if message.sender == "assistant":
        text = _MARKUP.sub("", text)
    return text.strip() or (Skip.TOOL if blocks and not said else Skip.EMPTY)
