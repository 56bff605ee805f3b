"""The exports of ChatGPT and Claude. Each conversation becomes a thread in its owner's DM."""

from collections.abc import Iterator
from typing import Any

from rapport_memory.errors import RapportError
from rapport_memory.refs import AccountRef, MessageRef
from rapport_memory.transfer import chatgpt, claude
from rapport_memory.transfer.entries import Entry, MessageEntry, Place
from rapport_memory.transfer.json_stream import BadLine, Values
from rapport_memory.transfer.request import ImportRequest
from rapport_memory.transfer.results import Skip, Unread


def read(name: str, values: Values, request: ImportRequest) -> Iterator[Entry]:
    """Yield the messages on each conversation's current branch, and why any other is left out.

    `name` tells one file of an export from the others, if there are any.
    """
    request.refuse_room()
    if request.user is None:
        raise RapportError("An export of ChatGPT or Claude does not say whose it is. Give --user.")
    number = 0
    try:
        for number, (line, value) in enumerate(values, 1):
            yield from _conversation(f"{name}conversation {number:,}", line, value, request.user)
    except BadLine as fault:  # its line says little: the whole file is often one
        yield Unread(f"{name}conversation {number + 1:,} and all after it", fault.cause)


def _conversation(where: str, line: int, value: Any, owner: AccountRef) -> Iterator[Entry]:
    is_claude = isinstance(value, dict) and "chat_messages" in value
    try:
        tree = (claude if is_claude else chatgpt).tree_of(line, value)
    except BadLine as fault:
        yield Unread(where, fault.cause)
        return
    if (branch := tree.current_branch()) is None:
        yield Unread(where, "its messages form a loop")
        return
    for number, (key, node) in enumerate(tree.nodes.items(), 1):
        if isinstance(node.text, BadLine):
            yield Unread(f"{where}, message {number:,}", node.text.cause)
        elif node.text is not None and key not in branch:
            yield Skip.OTHER_BRANCH
    thread, place = tree.id or next(iter(branch), ""), Place.direct(owner)
    address = place.channel(tree.product), thread
    # Conversations that were branched from one another repeat their nodes' ids.
    channel = place.channel(tree.product, thread)
    time = tree.start or next((node.time for node in branch.values() if node.time), None)
    if time is None and any(isinstance(node.text, str) for node in branch.values()):
        yield Unread(where, "it has no date")
        return
    for key, node in branch.items():
        time = node.time or time
        yield from [Skip.FILE] * node.files
        if isinstance(node.text, Skip):
            yield node.text
        elif isinstance(node.text, str) and time:
            ref = MessageRef(channel, key)
            yield MessageEntry(None, owner, place, address, ref, node.text, time, node.from_bot)
