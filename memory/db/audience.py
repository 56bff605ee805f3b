"""The audience rule. Every read for a prompt, a command or a search goes through it.

Conditions are complete SQL with only ids and quoted literals in them, so they combine with any
query's own parameters.
"""

from psycopg.sql import SQL, Composable, Identifier, Literal

from memory.audience import Audience
from memory.refs import RoomKind

NOTES_KEY = "#notes"  # the room, and the account, that holds a space's notes


def visible_messages(audience: Audience, alias: str = "m") -> Composable:
    """Select the messages that may be recalled for this audience."""
    row = Identifier(alias)
    heard = _heard(audience, row, authored=SQL("NOT {}.from_bot").format(row))
    return SQL("({} AND {row}.position IS NOT NULL AND NOT {row}.thread_only)").format(
        heard, row=row
    )


def quotable_facts(audience: Audience, alias: str = "f") -> Composable:
    """Select the facts that this audience may have whole, with quote and source."""
    return _heard(audience, Identifier(alias), authored=SQL("true"))


def visible_facts(audience: Audience, alias: str = "f") -> Composable:
    """Select every statement that this audience may have, replaced and repeated ones too."""
    quotable = quotable_facts(audience, alias)
    if audience.kind is RoomKind.EXTERNAL:
        return quotable
    return _fill(
        """({quotable}
        OR {row}.room_id = (SELECT id FROM rooms WHERE space = {space} AND key = {notes})
        OR {row}.account_id = ANY({person}::bigint[]) AND EXISTS (
            SELECT FROM shares WHERE account_id = {speaker} AND space = {space} AND (
                fact_id = {row}.id
                OR fact_id IS NULL AND {row}.account_id = {speaker}
                    AND {row}.room_id = {own_direct_room})))""",
        audience,
        row=Identifier(alias),
        quotable=quotable,
        notes=Literal(NOTES_KEY),
        own_direct_room=_direct_room(audience.speaker.id),
    )


def current_facts(audience: Audience) -> Composable:
    """Select, as a subquery of `facts` rows, the newest visible statement on each topic.

    Only what is visible takes part, or a change made in private would show in public. A profile
    has one value for each slot but style, also where linked accounts learned theirs apart.
    """
    return _fill(
        """(SELECT DISTINCT ON (
                slot, CASE WHEN slot IS NULL OR slot = 'style' THEN -id
                    WHEN account_id = ANY({person}::bigint[]) THEN 0 ELSE account_id END) *
            FROM (SELECT DISTINCT ON (topic) * FROM facts f WHERE {visible}
                ORDER BY topic, said_at DESC, id DESC) newest
            ORDER BY slot, CASE WHEN slot IS NULL OR slot = 'style' THEN -id
                    WHEN account_id = ANY({person}::bigint[]) THEN 0 ELSE account_id END,
                said_at DESC, id DESC)""",
        audience,
        visible=visible_facts(audience),
    )


def _heard(audience: Audience, row: Identifier, authored: Composable) -> Composable:
    """State which words may enter the prompt when the speaker speaks in this room."""
    own = "{row}.account_id = {speaker}"
    ways = ["{row}.room_id = {room}" + ("" if audience.hears_others else f" AND {own}")]
    if audience.is_direct:
        ways.append(own + " AND {authored}")
        if audience.speaker.linked_id is not None:
            ways.append("{row}.room_id = {linked_direct_room} AND {authored}")
    elif audience.kind is not RoomKind.EXTERNAL:
        ways.append(
            own + " AND {authored} AND {row}.was_open IS TRUE"
            " AND {row}.room_id IN (SELECT id FROM rooms WHERE space = {space} AND kind = 'open')"
        )
    return _fill(
        f"({' OR '.join(ways)})",
        audience,
        row=row,
        authored=authored,
        linked_direct_room=_direct_room(audience.speaker.linked_id),
    )


def _direct_room(account_id: int | None) -> Composable:
    return SQL(
        """(SELECT r.id FROM accounts a
        JOIN rooms r ON r.space = a.platform || ':' || a.tenant AND r.key = '@' || a.key
        WHERE a.id = {})"""
    ).format(account_id)


def _fill(template: str, audience: Audience, **parts: Composable) -> Composable:
    return SQL(template).format(
        speaker=audience.speaker.id,
        person=audience.speaker.person,
        room=audience.room.id,
        # Through the room's row: a name could hold a "%", which would read as a parameter.
        space=SQL("(SELECT space FROM rooms WHERE id = {})").format(audience.room.id),
        **parts,
    )
