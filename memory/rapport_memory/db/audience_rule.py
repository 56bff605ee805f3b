"""The audience rule. Every read for a prompt, a command or a search goes through it.

For what is stored, each function returns a condition or a subquery. Pass `audience_params` with it.
"""

from rapport_memory.records import Audience, Room
from rapport_memory.refs import RoomKind

NOTES_KEY = "#notes"  # the room, and the account, that holds a space's notes

SPEAKER, PERSON, ROOM = "%(speaker)s::bigint", "%(person)s::bigint[]", "%(room)s::bigint"
_SPACE = f"(SELECT space FROM rooms WHERE id = {ROOM})"


def audience_params(audience: Audience, **others: object) -> dict[str, object]:
    """Return the parameters of this module's conditions, together with `others`."""
    speaker = audience.speaker
    return others | {
        "speaker": speaker.id,
        "linked": speaker.linked_id,
        "person": speaker.person,
        "room": audience.room.id,
        "left_out": sorted(audience.team.left_out),
    }


def visible_messages(audience: Audience, row: str = "m") -> str:
    """Select the messages that may be recalled for this audience."""
    by_person = f"NOT {row}.from_bot"
    heard = _heard(audience, row, authored=by_person)
    if audience.hears_team:
        heard = f"({heard} OR {by_person} AND {in_team_memory(row)})"
    return f"({heard} AND {row}.position IS NOT NULL AND NOT {row}.thread_only)"


def quotable_facts(audience: Audience) -> str:
    """Select the facts `f` that this audience may have whole, with quote and source."""
    # A team fact reaches other channels only through team memory, or it would outlast a colleague's
    # change there. Its author's DM always has it, since they see and forget it there.
    heard = _heard(audience, "f", authored="true" if audience.is_direct else "f.kind <> 'team'")
    if audience.hears_team:  # a fact about a person stays that person's
        return f"({heard} OR f.kind = 'team' AND {in_team_memory('f')})"
    return heard


def in_team_memory(row: str) -> str:
    """Select the rows from channels that gave to team memory and were open, then and now."""
    return f"""{row}.for_team AND {row}.was_open IS TRUE AND {row}.room_id = ANY(ARRAY(
        SELECT id FROM rooms WHERE space = {_SPACE} AND kind = 'open' AND id <> {ROOM}
            AND key <> ALL(%(left_out)s::text[])))"""


def visible_facts(audience: Audience) -> str:
    """Select every statement `f` that this audience may have, replaced and repeated ones too."""
    ways = [quotable_facts(audience)]
    if audience.is_inside:
        ways.append(
            f"f.room_id = (SELECT id FROM rooms WHERE space = {_SPACE} AND key = '{NOTES_KEY}')"
        )
    if audience.kind is not RoomKind.EXTERNAL:
        ways.append(
            f"""f.account_id = ANY({PERSON}) AND EXISTS (
            SELECT FROM shares WHERE account_id = {SPEAKER} AND space = {_SPACE} AND (
                fact_id = f.id
                OR fact_id IS NULL AND f.account_id = {SPEAKER}
                    AND f.room_id = {_direct_room(SPEAKER)}))"""
        )
    return f"({' OR '.join(ways)})"


def current_facts(audience: Audience, limit: str = "true") -> str:
    """Select, as a subquery of `facts` rows, the newest visible statement on each topic.

    Only what is visible takes part, or a change made in private would show in public. A profile
    has one value for each slot but style, also where linked accounts learned theirs apart. A
    statement that replaced several facts stands on each of their topics, and is selected once.
    """
    rivalry = f"""slot, CASE WHEN slot IS NULL OR slot = 'style' THEN -claim
        WHEN account_id = ANY({PERSON}) THEN 0 ELSE account_id END"""
    return f"""(SELECT DISTINCT ON ({rivalry}) *
        FROM (SELECT DISTINCT ON (topic) * FROM facts f WHERE {visible_facts(audience)} AND {limit}
            ORDER BY topic, said_at DESC, id DESC) newest
        ORDER BY {rivalry}, said_at DESC, id DESC)"""


def may_read_channel(audience: Audience, channel: Room, *, speaker_can_read: bool) -> bool:
    """Say whether a channel's history may be fetched for one turn, given what holds now."""
    takes_part = all(map(audience.team.includes_room, (audience.room.ref, channel.ref)))
    if channel.ref.is_direct or not (takes_part and audience.hears_others):
        return False
    if channel.id == audience.room.id:
        return audience.reads_history
    if audience.is_direct:  # a full member can read every open channel, so this covers those
        return speaker_can_read
    is_in_space = channel.ref.space == audience.room.ref.space and audience.is_inside
    return is_in_space and channel.kind is RoomKind.OPEN


def _heard(audience: Audience, row: str, authored: str) -> str:
    """State which words may enter the prompt when the speaker speaks in this room."""
    own = f"{row}.account_id = {SPEAKER}"
    here = f"{row}.room_id = {ROOM}" + ("" if audience.hears_others else f" AND {own}")
    ways = [here if audience.reads_history else "false"]
    if audience.is_direct:
        ways.append(f"{own} AND {authored}")
        if audience.speaker.linked_id is not None:
            ways.append(f"{row}.room_id = {_direct_room('%(linked)s')} AND {authored}")
    elif audience.kind is not RoomKind.EXTERNAL:
        ways.append(
            f"""{own} AND {authored} AND {row}.was_open IS TRUE
            AND {row}.room_id IN (SELECT id FROM rooms WHERE space = {_SPACE} AND kind = 'open')"""
        )
    return f"({' OR '.join(ways)})"


def _direct_room(account: str) -> str:
    return f"""(SELECT r.id FROM accounts a
        JOIN rooms r ON r.space = a.platform || ':' || a.tenant AND r.key = '@' || a.key
        WHERE a.id = {account})"""
