"""Looking at, and adding to, the rows that erasing must reach."""

from rapport_memory.db import messages


async def texts(world):
    async with world.db.connection() as conn:
        return [each.text for each in await messages.select(conn, "true ORDER BY m.id")]


async def rows(world, query, *params):
    async with world.db.connection() as conn:
        return [tuple(row.values()) for row in await conn.rows(query, params or None)]


async def summarise(world, message, summary):
    await rows(
        world,
        "INSERT INTO checkpoint_blobs VALUES (%s, '', 'summary', '1', 'x', %s) RETURNING 1",
        str(message.thread_id),
        world.db.cipher.encrypt(summary),
    )


async def queue_turn(world, message, extras):
    await rows(
        world,
        """INSERT INTO turns (thread_id, account_id, message_id, channel, key, extras)
        VALUES (%s, %s, %s, %s, %s, %s) RETURNING 1""",
        message.thread_id,
        message.account_id,
        message.id,
        message.ref.channel,
        message.ref.key,
        world.db.cipher.encrypt(extras),
    )


async def age(world, *said):
    """Make messages, and the facts from them, two years old."""
    ids = [message.id for message in said]
    for table, column in (("messages", "id"), ("facts", "message_id")):
        change = f"UPDATE {table} SET stored_at = now() - interval '2 years'"
        await rows(world, f"{change} WHERE {column} = ANY(%s) RETURNING 1", ids)
