"""Finding a file's text by the platform's id for the file, and keeping it out once deleted."""

from collections.abc import Collection

from rapport_memory.db import messages
from rapport_memory.db.database import Connection
from rapport_memory.ids import MessageId
from rapport_memory.records import Message
from rapport_memory.refs import MessageRef

ALL_SHOWN = "*"  # in place of a file's id: a message's quotes and the names of its files
_ANY_MESSAGE = MessageRef("", "")
_CAME_WITH = """NOT m.from_bot AND m.key IS NULL
    AND m.parent_id = (SELECT id FROM messages WHERE channel = %(channel)s AND key = %(key)s)"""


async def with_key(conn: Connection, key: str) -> list[Message]:
    """Read a file's text, once for each message that it came with."""
    return await messages.select(conn, "m.file_key = %s", [key])


async def missing_from(conn: Connection, ref: MessageRef, kept: Collection[str]) -> list[Message]:
    """Read the text of a message's files but for those with these ids."""
    condition = "m.file_message = %s AND m.file_key <> ALL(%s::text[])"
    return await messages.select(conn, condition, [f"{ref.channel}/{ref.key}", list(kept)])


async def of_messages(conn: Connection, refs: Collection[MessageRef]) -> list[Message]:
    """Read the text of these messages' files, also where a reply or a forward brought them."""
    places = [f"{ref.channel}/{ref.key}" for ref in refs]
    return await messages.select(conn, "m.file_message = ANY(%s::text[])", [places])


async def without_key(conn: Connection, ref: MessageRef) -> list[Message]:
    """Read the text of a message's files that the first release stored, which kept no ids."""
    condition = f"{_CAME_WITH} AND m.file_key IS NULL AND m.key IS NULL"
    return await messages.select(conn, condition, vars(ref))


async def tombstone(
    conn: Connection, keys: Collection[str], message: MessageRef = _ANY_MESSAGE
) -> None:
    """Keep these files' text from being stored, with one message or with any."""
    await messages.tombstone(conn, [_ref(message, key) for key in keys])


async def tombstone_shown(conn: Connection, parent_ids: Collection[MessageId]) -> None:
    """Keep what these messages show beside their words out of later fetches."""
    parents = await messages.get_many(conn, parent_ids) if parent_ids else []
    if refs := [_ref(each.ref, ALL_SHOWN) for each in parents if each.ref]:
        await messages.tombstone(conn, refs)


async def has_tombstone(conn: Connection, key: str, message: MessageRef) -> bool:
    """Say whether a file was deleted, or removed from this message. Ask behind the fence."""
    here, anywhere = _ref(message, key), _ref(_ANY_MESSAGE, key)
    query = "SELECT FROM tombstones WHERE (channel, key) IN ((%s, %s), (%s, %s))"
    return bool(await conn.execute(query, [here.channel, here.key, anywhere.channel, anywhere.key]))


def _ref(message: MessageRef, key: str) -> MessageRef:
    return MessageRef(message.channel, f"{message.key}/{key}")
