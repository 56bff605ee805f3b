"""A conversation of ChatGPT's export."""

import re
from typing import Any

from pydantic import BaseModel

from rapport_memory.text import clean
from rapport_memory.transfer.fields import Name, OptionalName, OptionalTime, validated
from rapport_memory.transfer.json_stream import BadLine
from rapport_memory.transfer.limits import TEXT_CHARACTERS
from rapport_memory.transfer.results import Skip
from rapport_memory.transfer.trees import Node, Tree

# Marks that ChatGPT's own pages draw as links. An entity's second field is the name shown.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]{0,100}", ?"([^"]{0,300})"[^\ue200\ue201]*\ue201')
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]|【[\\d:]+†[^【】]*】")


class Author(BaseModel):
    role: str


class Content(BaseModel):
    content_type: str = "text"
    parts: list[Any] | None = None


class ChatGptMessage(BaseModel):
    author: Author
    content: Content | None = None
    create_time: OptionalTime = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None


class ChatGptConversation(BaseModel):
    mapping: dict[Name, Any]
    conversation_id: OptionalName = None
    id: OptionalName = None
    current_node: OptionalName = None
    create_time: OptionalTime = None
    update_time: OptionalTime = None


def tree_of(line: int, value: Any) -> Tree:
    """Read a conversation, or raise `BadLine`. An odd message keeps its place in the tree."""
    whole = validated(ChatGptConversation, line, value)
    nodes = {key: _node(line, node) for key, node in whole.mapping.items()}
    for key, node in whole.mapping.items():
        match node:
            case {"children": list(children)}:  # for a child that does not name its parent
                for child in filter(None, map(nodes.get, map(str, children))):
                    child.parent = child.parent or key
    start = whole.create_time or whole.update_time
    return Tree("chatgpt", whole.conversation_id or whole.id, nodes, whole.current_node, start)


def _node(line: int, node: Any) -> Node:
    if not isinstance(node, dict):
        return Node(None, BadLine(line, "it is not a JSON object"))
    parent = clean(str(node["parent"])) if node.get("parent") is not None else None
    if node.get("message") is None:
        return Node(parent, None)
    try:
        message = validated(ChatGptMessage, line, node["message"])
    except BadLine as fault:
        return Node(parent, fault)
    return Node(parent, _text(message), message.create_time, message.author.role == "assistant")


def _text(message: ChatGptMessage) -> str | Skip:
    content, role = message.content or Content(), message.author.role
    if role == "system":
        return Skip.SYSTEM
    if role not in ("user", "assistant") or message.recipient not in (None, "all"):
        return Skip.TOOL
    is_hidden = (message.metadata or {}).get("is_visually_hidden_from_conversation")
    if is_hidden or content.content_type.endswith("editable_context"):
        return Skip.HIDDEN
    if content.content_type not in ("text", "multimodal_text"):
        return Skip.TOOL
    # A part is text, an image, or a transcript of speech.
    parts = (part.get("text") if isinstance(part, dict) else part for part in content.parts or ())
    text = clean("\n".join(part for part in parts if isinstance(part, str)))
    if len(text) > TEXT_CHARACTERS:
        return Skip.TOO_LONG
    if role == "assistant":
        text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
    return text.strip() or Skip.EMPTY
