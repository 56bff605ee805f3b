"""Who has lately become a guest, or ceased to be one. Only the platform knows which."""

from datetime import datetime

from rapport_memory.db.database import Connection
from rapport_memory.refs import AccountRef, SpaceRef


async def note_change(conn: Connection, space: SpaceRef, account: AccountRef) -> None:
    """Record a change, and drop those that are older than any worker's list of members."""
    await conn.execute("DELETE FROM membership_changes WHERE changed_at < now() - interval '1 day'")
    await conn.execute(
        """INSERT INTO membership_changes VALUES (%s, %s)
        ON CONFLICT (space, member) DO UPDATE SET changed_at = now()""",
        [str(space), str(account)],
    )


async def changes(
    conn: Connection, space: SpaceRef, since: datetime
) -> set[tuple[AccountRef, datetime]]:
    """List whose membership has changed, and when."""
    query = "SELECT member, changed_at FROM membership_changes WHERE space = %s AND changed_at > %s"
    rows = await conn.rows(query, [str(space), since])
    return {(AccountRef.parse(row["member"]), row["changed_at"]) for row in rows}
