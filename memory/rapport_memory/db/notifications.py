"""PostgreSQL's notifications, and whether a pooler lets them through."""

from collections.abc import Iterable
from contextlib import aclosing
from uuid import uuid4

from psycopg import sql

from rapport_memory.db.pool import RawConnection
from rapport_memory.db.server_info import is_pooled, is_read_only
from rapport_memory.db.startup import connect

PROBE_CHANNEL = "rapport_probe"
PROBE_SECONDS = 2.0


async def listen(raw: RawConnection, channels: Iterable[str]) -> None:
    for channel in channels:
        await raw.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))


async def is_transaction_pooled(raw: RawConnection, url: str) -> bool:
    """Say whether a pooler lends the connection a session for only one transaction at a time.

    It then passes on no notification, which is how this tells. A replica has none to try, and
    counts as not pooled.
    """
    if not await is_pooled(raw) or await is_read_only(raw):
        return False
    token = uuid4().hex
    await listen(raw, [PROBE_CHANNEL])
    async with await connect(url) as other:
        await other.execute("SELECT pg_notify(%s, %s)", [PROBE_CHANNEL, token])
    async with aclosing(raw.notifies(timeout=PROBE_SECONDS)) as notifications:
        async for notification in notifications:
            if notification.payload == token:
                return False
    return True
