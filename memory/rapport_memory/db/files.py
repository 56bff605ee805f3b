"""Stored files: their passages, which are messages, and their images."""

from collections.abc import Collection, Mapping

from rapport_memory.db import messages
from rapport_memory.db.audience_rule import audience_params, visible_messages
from rapport_memory.db.database import Connection
from rapport_memory.files import Image
from rapport_memory.ids import FileId, MessageId, ThreadId
from rapport_memory.records import Audience, Message
from rapport_memory.refs import MessageRef


async def new_id(conn: Connection) -> FileId:
    return FileId(await conn.value("SELECT nextval('file_ids')"))


async def add_images(conn: Connection, images: Mapping[MessageId, Image]) -> None:
    """Store the images of passages that this transaction has stored."""
    for message_id, image in images.items():
        data = conn.cipher.encrypt_bytes(image.data)
        await conn.execute(
            """INSERT INTO images (message_id, media_type, width, height, data)
            VALUES (%s, %s, %s, %s, %b)""",
            [message_id, image.media_type, image.width, image.height, data],
        )


async def images_of(
    conn: Connection, ids: Collection[MessageId], unless_refused_by: str = ""
) -> dict[MessageId, Image | None]:
    """Read the images of those of these passages that have one. A refused one reads as None."""
    rows = await conn.rows(
        """SELECT message_id, media_type, width, height,
            CASE WHEN refused_by IS DISTINCT FROM left(%s, 400) THEN data END AS data
        FROM images WHERE message_id = ANY(%s::bigint[])""",
        [unless_refused_by, list(ids)],
    )
    images: dict[MessageId, Image | None] = {}
    for message_id, media_type, width, height, data in (row.values() for row in rows):
        images[message_id] = data and Image(
            media_type, width, height, conn.cipher.decrypt_bytes(data)
        )
    return images


async def mark_refused(conn: Connection, ids: Collection[MessageId], model: str) -> None:
    # An erasure that has locked one of them is deleting it, and waiting for it could deadlock.
    await conn.execute(
        """UPDATE images SET refused_by = left(%s, 400) WHERE message_id IN (
            SELECT message_id FROM images WHERE message_id = ANY(%s::bigint[])
            FOR UPDATE SKIP LOCKED)""",
        [model, list(ids)],
    )


async def in_thread(
    conn: Connection, thread_id: ThreadId, ids: Collection[FileId]
) -> list[Message]:
    """Read the passages of those of these files that are a thread's own, in order."""
    condition = "m.file_id = ANY(%s::bigint[]) AND m.thread_id = %s AND NOT m.declined"
    return await messages.select(conn, f"{condition} ORDER BY m.id", [list(ids), thread_id])


async def recallable(conn: Connection, audience: Audience, file_id: FileId) -> list[Message]:
    """Read those of a file's passages that the audience may have, in order."""
    condition = f"m.file_id = %(file)s::bigint AND {visible_messages(audience)} ORDER BY m.id"
    return await messages.select(conn, condition, audience_params(audience, file=file_id))


async def latest(conn: Connection, thread_id: ThreadId, limit: int) -> list[Message]:
    """Read the first passage of each of a thread's last files, oldest first."""
    condition = """m.id = ANY(ARRAY(
        SELECT min(id) FROM messages WHERE thread_id = %s AND file_id IS NOT NULL AND NOT declined
        GROUP BY file_id ORDER BY file_id DESC LIMIT %s)) ORDER BY m.id"""
    return await messages.select(conn, condition, [thread_id, limit])


async def just_before(conn: Connection, question: Message) -> list[FileId]:
    """List the files that were read for a question: they stand right before it."""
    return await conn.column(
        """SELECT DISTINCT file_id FROM messages
        WHERE thread_id = %(thread)s AND position < %(position)s AND position > coalesce((
            SELECT position FROM messages
            WHERE thread_id = %(thread)s AND position < %(position)s AND file_id IS NULL
            ORDER BY position DESC LIMIT 1), 0)
            AND stored_at >= (SELECT stored_at FROM messages WHERE id = %(id)s)
        ORDER BY file_id""",
        {"thread": question.thread_id, "position": question.position, "id": question.id},
    )


async def last_passage(conn: Connection, thread_id: ThreadId, key: str) -> Message | None:
    """Find the end of a thread's newest copy of the file with this id on its platform."""
    condition = """m.file_key = %s AND m.thread_id = %s AND m.file_id IS NOT NULL
        AND NOT m.declined ORDER BY m.id DESC LIMIT 1"""
    return next(iter(await messages.select(conn, condition, [key, thread_id])), None)


async def origins(
    conn: Connection, ids: Collection[MessageId]
) -> dict[MessageId, tuple[str, MessageRef]]:
    """Give the platform's id for each passage's file, and the message that has it there."""
    rows = await conn.rows(
        """SELECT id, file_key, file_message FROM messages
        WHERE id = ANY(%s::bigint[]) AND file_key || file_message IS NOT NULL""",
        [list(ids)],
    )
    return {
        row["id"]: (row["file_key"], MessageRef(*row["file_message"].split("/", 1))) for row in rows
    }
