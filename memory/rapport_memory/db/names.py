"""Finding people and rooms by name, to narrow a search.

That one exists may be private. So use the ids only beside the audience rule, and never tell a name
that matched nothing from one of which nothing is visible.
"""

from collections.abc import Callable

from psycopg.rows import DictRow

from rapport_memory.db.audience_rule import PERSON, ROOM, audience_params, in_team_memory
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, RoomId
from rapport_memory.records import Audience


async def accounts_named(
    conn: Connection, audience: Audience, matches: Callable[[str], bool]
) -> list[AccountId]:
    """Look among the accounts of the speaker's workspace, and those who have spoken in the room."""
    ref = audience.speaker.ref
    rows = await conn.rows(
        f"""SELECT id, name, key FROM accounts a WHERE id = ANY({PERSON})
            OR platform = %(platform)s AND (tenant = %(tenant)s OR EXISTS (
                SELECT FROM message_search WHERE room_id = {ROOM} AND account_id = a.id))""",
        audience_params(audience, platform=ref.platform.value, tenant=ref.tenant),
    )
    return [row["id"] for row in rows if _is_named(conn, row, matches)]


async def colleagues_named(
    conn: Connection, audience: Audience, matches: Callable[[str], bool]
) -> dict[AccountId, str]:
    """Look among those whose words an audience that hears the team has from other rooms."""
    query = "SELECT id, name, key FROM accounts WHERE platform = %s"
    rows = await conn.rows(query, [audience.room.ref.space.platform.value])
    every = ((row["id"], conn.decrypt(row["name"]) or row["key"]) for row in rows)
    if not (named := {id: name for id, name in every if matches(name)}):
        return {}
    heard = await conn.column(
        f"""SELECT a FROM unnest(%(named)s::bigint[]) a WHERE (SELECT true FROM message_search m
            WHERE account_id = a AND {in_team_memory("m")} LIMIT 1)""",
        audience_params(audience, named=list(named)),
    )
    return {id: named[id] for id in heard}


async def rooms_named(
    conn: Connection, audience: Audience, matches: Callable[[str], bool]
) -> list[RoomId]:
    """Look among the channels of the room's space, and those in which the speaker has written."""
    rows = await conn.rows(
        f"""SELECT id, name, key FROM rooms WHERE key !~ '^[@#]' AND (space = %(space)s
            OR id IN (SELECT room_id FROM message_search WHERE account_id = ANY({PERSON})))""",
        audience_params(audience, space=str(audience.room.ref.space)),
    )
    return [row["id"] for row in rows if _is_named(conn, row, matches)]


def _is_named(conn: Connection, row: DictRow, matches: Callable[[str], bool]) -> bool:
    return matches(conn.decrypt(row["name"])) or matches(row["key"])
