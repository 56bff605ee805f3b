"""What learning may read around a message, and which facts a new one is compared with."""

from collections.abc import Collection

from rapport_memory.db import facts, messages
from rapport_memory.db.database import Connection
from rapport_memory.ids import MessageId
from rapport_memory.records import Audience, Fact, Message

# A reply can repeat anything in its thread, so a channel's thread is read whole, up to a limit.
# A DM never ends, and its facts travel only where their owner shares them.
LOOK_BACK = 200  # messages
LOOK_BACK_IN_DM = 30
TEAM_FACTS_LOCK = 0x7261_7019

_IN_DM = "EXISTS (SELECT FROM rooms WHERE id = %(room)s AND kind = 'direct')"
_RECENT = f"""m.thread_id = %(thread)s AND m.position < %(position)s::integer AND m.position >=
    %(position)s::integer - CASE WHEN {_IN_DM} THEN {LOOK_BACK_IN_DM} ELSE {LOOK_BACK} END"""
_TOO_LONG = f"""NOT {_IN_DM} AND EXISTS (SELECT FROM messages
    WHERE thread_id = %(thread)s AND position < %(position)s::integer - {LOOK_BACK})"""
# The facts `f` that a new one may be linked to: its room's team facts, those in team memory if
# the room hears that, and its author's others. Of a linked account, only those from its DM count.
# A room that awaits a lookup counts, since a link that is missed now is missed for good.
_COMPARABLE = """(f.kind = 'team' AND (f.room_id = %(room)s OR f.for_team AND f.was_open
    AND f.room_id = ANY(ARRAY(SELECT id FROM rooms WHERE space = %(space)s::text
        AND (kind = 'open' OR kind IS NULL AND checked_at IS NULL)))) OR f.kind <> 'team' AND (
    f.account_id = %(own)s OR f.account_id = %(linked)s::bigint
        AND EXISTS (SELECT FROM rooms WHERE id = f.room_id AND kind = 'direct')))"""


async def recent(conn: Connection, message: Message) -> list[Message]:
    """Read what came before a message in its thread, as far as learning looks, oldest first."""
    return await messages.select(conn, f"{_RECENT} ORDER BY m.position", _around(message))


async def usable(conn: Connection, message: Message, limit: int) -> dict[MessageId, int]:
    """Give the revisions of a message, and of the last before it that its facts may draw on.

    Left out are files, what is only kept for its thread, a paused person's words, and what was said
    before the room became open, or gave to team memory, if it does now. So are the replies in a
    channel's thread that is too long to tell what they repeat.
    """
    rows = await conn.rows(
        f"""SELECT m.id, m.revision FROM messages m JOIN accounts a ON a.id = m.account_id
        WHERE NOT m.thread_only AND NOT a.paused AND (m.id = %(id)s OR {_RECENT} AND NOT m.declined
            AND m.file_id IS NULL AND NOT (m.from_bot AND {_TOO_LONG})
            AND (NOT %(open)s OR EXISTS (
                SELECT FROM messages WHERE was_open AND (for_team OR NOT %(gives)s)
                    AND id = CASE WHEN m.from_bot THEN m.parent_id ELSE m.id END)))
        ORDER BY m.position DESC LIMIT %(limit)s + 1""",
        _around(message) | {"limit": limit},
    )
    return {row["id"]: row["revision"] for row in rows}


async def recalled_in_private(conn: Connection, message: Message) -> list[str]:
    """Read the memories behind the recent replies that not all who get a new fact may hear.

    Those are the ones that were not said in the open, such as a fact that its owner shared. Nor
    may a fact carry words into team memory, or keep a colleague's when their room turns private.
    """

    def condition(row: str, column: str) -> str:
        return f"""{row}.id = ANY(ARRAY(SELECT unnest({column}) FROM messages m WHERE {_RECENT}))
            AND (({row}.room_id <> %(room)s OR %(open)s) AND NOT ({row}.was_open IS TRUE
                    AND EXISTS (SELECT FROM rooms WHERE id = {row}.room_id AND kind = 'open'))
                OR %(gives)s AND ({row}.room_id <> %(room)s OR NOT {row}.for_team)
                OR {row}.for_team AND {row}.room_id <> %(room)s
                    AND {row}.account_id <> %(author)s)"""

    said = await messages.select(conn, condition("m", "recalled_messages"), _around(message))
    stated = await facts.select(conn, condition("f", "recalled_facts"), _around(message))
    return [each.text for each in said] + [f"{f.text} {f.quote} {f.english}" for f in stated]


async def lock(conn: Connection, audience: Audience, *, with_team: bool) -> None:
    """Let one transaction at a time add a person's facts, and one a room's or a team's."""
    query = "SELECT FROM accounts WHERE id = ANY(%s) ORDER BY id FOR NO KEY UPDATE"
    await conn.execute(query, [audience.speaker.person])
    if with_team:
        await conn.execute("SELECT FROM rooms WHERE id = %s FOR NO KEY UPDATE", [audience.room.id])
    if with_team and audience.hears_team:
        query = "SELECT pg_advisory_xact_lock(%s, hashtext(%s))"
        await conn.execute(query, [TEAM_FACTS_LOCK, str(audience.room.ref.space)])


async def newest_facts(conn: Connection, audience: Audience, *, with_team: bool) -> list[Fact]:
    """Read the newest statement on each topic that a speaker's new facts are compared with.

    Without `with_team`, a topic on which a colleague spoke last is left out. They come from all of
    the speaker's rooms, so never use them for a prompt that writes text.
    """
    return await facts.select(
        conn,
        f"""f.id = ANY(ARRAY(SELECT DISTINCT ON (topic) id FROM facts f
            WHERE {_COMPARABLE} ORDER BY topic, said_at DESC, id DESC))
        AND (%(team)s OR f.account_id IN (%(own)s, %(linked)s::bigint))""",
        _speaking(audience) | {"team": with_team},
    )


async def stating(conn: Connection, audience: Audience, claims: Collection[int]) -> list[Fact]:
    """Read the statements that make these claims, among those that a speaker's are linked to."""
    condition = f"{_COMPARABLE} AND f.claim = ANY(%(claims)s::bigint[])"
    return await facts.select(conn, condition, _speaking(audience) | {"claims": list(claims)})


def _around(message: Message) -> dict[str, object]:
    return {
        "id": message.id,
        "thread": message.thread_id,
        "room": message.room_id,
        "position": message.position,
        "open": message.was_open is not False,  # it may yet turn out to be
        "gives": message.for_team and message.was_open is not False,
        "author": message.account_id,
    }


def _speaking(audience: Audience) -> dict[str, object]:
    speaker = audience.speaker
    return {
        "own": speaker.id,
        "linked": speaker.linked_id,
        "room": audience.room.id,
        "space": str(audience.room.ref.space) if audience.hears_team else None,
    }
