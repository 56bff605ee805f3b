"""Storing and reading facts. Every function that takes an audience applies the audience rule.

A row is one statement. Repeats share a `claim` and versions of one thing share a `topic`, whose
newest visible statement is the current fact.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from psycopg.rows import DictRow

from rapport_memory.db.audience_rule import (
    PERSON,
    audience_params,
    current_facts,
    quotable_facts,
    visible_facts,
)
from rapport_memory.db.database import Connection, Params
from rapport_memory.ids import AccountId, FactId, MessageId, RoomId
from rapport_memory.records import Audience, Fact, FactKind, Slot
from rapport_memory.text import clean


@dataclass(frozen=True)
class NewFact:
    account_id: AccountId
    room_id: RoomId
    message_id: MessageId | None
    text: str = field(repr=False)
    quote: str = field(repr=False)
    said_at: datetime
    was_open: bool | None = False
    kind: FactKind = FactKind.FACT
    slot: Slot | None = None
    confidence: float = 1
    pinned: bool = False
    topic: int | None = None  # that of the fact which it repeats or replaces
    claim: int | None = None  # that of the fact which it repeats
    english: str = field(default="", repr=False)
    ends_on: date | None = None
    depends_on: Sequence[MessageId] = ()
    share_lapsed: bool = False


_SELECT = """SELECT f.id, account_id, room_id, message_id, topic, claim, kind, slot, body, quote,
        said_at, confidence, pinned, was_open, english, ends_on, depends_on, share_lapsed,
        for_team, (SELECT name FROM rooms WHERE id = f.room_id) AS room_name,
        a.name AS speaker, a.key AS speaker_key, {quotable} AS quotable
    FROM {source} f JOIN accounts a ON a.id = f.account_id WHERE {condition}
    ORDER BY f.said_at, f.id"""
# The facts that could replace those in `ids`: on the same topics, or in their owners' profiles.
_COMPETING = f"""f.topic = ANY(ARRAY(
    SELECT topic FROM facts WHERE id = ANY(%(ids)s::bigint[]) UNION
    SELECT topic FROM facts WHERE slot IS NOT NULL AND account_id = ANY(
        {PERSON} || ARRAY(SELECT account_id FROM facts WHERE id = ANY(%(ids)s::bigint[])))))"""


async def add(conn: Connection, new: NewFact) -> Fact:
    """Store a statement. Call it behind the fence, having checked its source."""
    [row] = await conn.rows(
        """WITH added AS (
            INSERT INTO facts (account_id, room_id, message_id, said_at, was_open, kind, slot,
                confidence, pinned, body, quote, english, ends_on, depends_on, share_lapsed,
                for_team, topic, claim)
            VALUES (%(account_id)s, %(room_id)s, %(message_id)s, %(said_at)s, %(was_open)s,
                %(kind)s, %(slot)s, %(confidence)s, %(pinned)s, %(text)s, %(quote)s,
                %(english)s, %(ends_on)s, %(depends_on)s::bigint[], %(share_lapsed)s,
                EXISTS (SELECT FROM messages WHERE id = %(message_id)s AND for_team)
                    AND NOT EXISTS (SELECT FROM messages
                        WHERE id = ANY(%(depends_on)s::bigint[]) AND NOT (for_team OR from_bot)),
                coalesce(%(topic)s, nextval('fact_groups')),
                coalesce(%(claim)s, nextval('fact_groups')))
            RETURNING *) """
        + _SELECT.format(quotable="true", source="added", condition="true"),
        vars(new)
        | {
            "kind": new.kind.value,
            "slot": new.slot and new.slot.value,
            "text": conn.cipher.encrypt(clean(new.text)),
            "quote": None if new.quote == new.text else conn.cipher.encrypt(clean(new.quote)),
            "english": conn.cipher.encrypt(clean(new.english)) if new.english else None,
            "ends_on": conn.cipher.encrypt(str(new.ends_on)) if new.ends_on else None,
            "depends_on": list(new.depends_on) or None,
        },
    )
    return _fact(conn, row)


async def current(
    conn: Connection, audience: Audience, ids: Iterable[FactId] | None = None
) -> list[Fact]:
    """Read what holds now for an audience, all of it or these, oldest first."""
    if ids is None:
        return await _select_for(conn, audience, current_facts(audience), "true")
    holding = current_facts(audience, _COMPETING)
    return await _select_for(
        conn, audience, holding, "f.id = ANY(%(ids)s::bigint[])", ids=list(ids)
    )


async def current_with_profile(
    conn: Connection, audience: Audience, ids: Iterable[FactId]
) -> list[Fact]:
    """Read those of these that hold now for an audience, and the speaker's profile."""
    wanted = f"(f.id = ANY(%(ids)s::bigint[]) OR slot IS NOT NULL AND account_id = ANY({PERSON}))"
    return await _select_for(
        conn, audience, current_facts(audience, _COMPETING), wanted, ids=list(ids)
    )


async def visible(conn: Connection, audience: Audience, ids: Iterable[FactId]) -> list[Fact]:
    """Read those of these that an audience may have, replaced ones too, oldest first."""
    condition = f"f.id = ANY(%(ids)s::bigint[]) AND {visible_facts(audience)}"
    return await _select_for(conn, audience, "facts", condition, ids=list(ids))


async def history(conn: Connection, audience: Audience, topic: int) -> list[Fact]:
    """Read every statement on a topic that an audience may have, oldest first."""
    condition = f"f.topic = %(topic)s AND {visible_facts(audience)}"
    return await _select_for(conn, audience, "facts", condition, topic=topic)


async def select(conn: Connection, condition: str, params: Params = None) -> list[Fact]:
    """Read the facts `f` that meet a condition, whole and for no audience: never for a prompt."""
    query = _SELECT.format(quotable="true", source="facts", condition=condition)
    return [_fact(conn, row) for row in await conn.rows(query, params)]


async def get_many(conn: Connection, ids: Iterable[FactId]) -> list[Fact]:
    """Read facts by id, ignoring the audience rule."""
    return await select(conn, "f.id = ANY(%(ids)s::bigint[])", {"ids": list(ids)})


async def of_message(conn: Connection, message_id: MessageId) -> list[Fact]:
    """Read the facts that were learned from a message, ignoring the audience rule."""
    return await select(conn, "f.message_id = %s", [message_id])


async def depending_on(conn: Connection, message_ids: Iterable[MessageId]) -> list[Fact]:
    """Read the facts that a model worded after reading one of these, for no audience."""
    return await select(conn, "f.depends_on && %s::bigint[]", [list(message_ids)])


async def by_colleagues(conn: Connection, person: Sequence[AccountId]) -> list[Fact]:
    """Read others' statements on a person's team facts, ignoring the audience rule."""
    condition = """f.kind = 'team' AND f.account_id <> ALL(%(own)s) AND (f.topic, f.room_id) IN (
        SELECT topic, room_id FROM facts WHERE account_id = ANY(%(own)s) AND kind = 'team')"""
    return await select(conn, condition, {"own": list(person)})


async def _select_for(
    conn: Connection, audience: Audience, source: str, condition: str, **params: object
) -> list[Fact]:
    query = _SELECT.format(quotable=quotable_facts(audience), source=source, condition=condition)
    return [_fact(conn, row) for row in await conn.rows(query, audience_params(audience, **params))]


def _fact(conn: Connection, row: DictRow) -> Fact:
    text = conn.decrypt(row["body"])
    quote = text if row["quote"] is None else conn.decrypt(row["quote"])
    return Fact(
        id=row["id"],
        account_id=row["account_id"],
        speaker=conn.decrypt(row["speaker"]) or row["speaker_key"],
        room_id=row["room_id"],
        message_id=row["message_id"] if row["quotable"] else None,
        topic=row["topic"],
        claim=row["claim"],
        kind=FactKind(row["kind"]),
        slot=Slot(row["slot"]) if row["slot"] else None,
        text=text,
        quote=quote if row["quotable"] else "",
        said_at=row["said_at"],
        confidence=row["confidence"],
        pinned=row["pinned"],
        was_open=row["was_open"],
        english=conn.decrypt(row["english"]),
        ends_on=date.fromisoformat(conn.decrypt(row["ends_on"])) if row["ends_on"] else None,
        depends_on=tuple(row["depends_on"] or ()),
        share_lapsed=row["share_lapsed"],
        for_team=row["for_team"],
        room_name=conn.decrypt(row["room_name"]) if row["quotable"] else "",
    )
