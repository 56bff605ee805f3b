"""ChatGPT's conversations.json: each conversation is a tree, of which one branch is current."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from rapport_memory.errors import RapportError
from rapport_memory.refs import AccountRef, MessageRef
from rapport_memory.text import clean
from rapport_memory.transfer.entries import Entry, MessageEntry, Place
from rapport_memory.transfer.fields import Name, Timestamp, validated
from rapport_memory.transfer.json_stream import BadLine, Values
from rapport_memory.transfer.limits import TEXT_CHARACTERS
from rapport_memory.transfer.request import ImportRequest
from rapport_memory.transfer.results import Skip

_Time = Annotated[Timestamp | None, BeforeValidator(lambda time: time or None)]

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
    create_time: _Time = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None


class Node(BaseModel):
    message: ChatGptMessage | None = None
    parent: Name | None = None


class ChatGptConversation(BaseModel):
    mapping: dict[Name, Node]
    conversation_id: Name | None = None
    id: Name | None = None
    current_node: Name | None = None
    create_time: _Time = None
    update_time: _Time = None


def read(values: Values, request: ImportRequest) -> Iterator[Entry]:
    """Yield the messages on each conversation's current branch, and a `Skip` for every other."""
    request.refuse_room()
    if request.user is None:
        raise RapportError("A ChatGPT export does not say whose it is. Give --user.")
    for number, (line, value) in enumerate(values, 1):
        try:
            yield from _entries(line, validated(ChatGptConversation, line, value), request.user)
        except BadLine as bad:  # ChatGPT writes the whole file on one line
            raise BadLine(line, f"in conversation {number:,}, {bad.fault}") from None


def _entries(line: int, conversation: ChatGptConversation, owner: AccountRef) -> Iterator[Entry]:
    branch = _current_branch(line, conversation)
    for key, node in conversation.mapping.items():
        if node.message and key not in branch:
            yield Skip.OTHER_BRANCH
    thread = conversation.conversation_id or conversation.id or next(iter(branch), "")
    place = Place.direct(owner)
    channel, time = place.channel("chatgpt"), conversation.create_time or conversation.update_time
    for key, message in branch.items():
        if message is None:
            continue
        time = message.create_time or time
        text = _text(message)
        if isinstance(text, Skip):
            yield text
            continue
        if time is None:
            raise BadLine(line, '"create_time" is missing; export it again')
        # Conversations that were branched from one another repeat their nodes' ids.
        ref = MessageRef(place.channel("chatgpt", thread), key)
        from_bot = message.author.role == "assistant"
        yield MessageEntry(line, owner, place, (channel, thread), ref, text, time, from_bot)


def _current_branch(
    line: int, conversation: ChatGptConversation
) -> dict[str, ChatGptMessage | None]:
    nodes = conversation.mapping
    key = conversation.current_node if conversation.current_node in nodes else _newest_leaf(nodes)
    branch: dict[str, ChatGptMessage | None] = {}
    while key is not None and key in nodes:
        if key in branch:
            raise BadLine(line, "the messages form a loop; export it again")
        branch[key] = nodes[key].message
        key = nodes[key].parent
    return dict(reversed(branch.items()))


def _newest_leaf(nodes: dict[str, Node]) -> str | None:
    def written(key: str) -> float:
        message = nodes[key].message
        time: datetime | None = message.create_time if message else None
        return time.timestamp() if time else 0

    parents = {node.parent for node in nodes.values()}
    return max((key for key in reversed(nodes) if key not in parents), key=written, default=None)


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
