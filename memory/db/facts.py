"""Facts. Whatever is read for someone passes the audience rule."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from psycopg.rows import DictRow
from psycopg.sql import SQL, Composable

from memory.audience import Audience
from memory.db.audience import current_facts, quotable_facts, visible_facts
from memory.db.database import Connection, Params
from memory.ids import AccountId, FactId, MessageId, RoomId
from memory.records import Fact, FactKind, Slot
from memory.text import clean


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


async def add(conn: Connection, new: NewFact) -> FactId:
    """Store a statement. Call it behind the fence, having checked its source."""
    fact_id: FactId = await conn.value(
        """INSERT INTO facts (account_id, room_id, message_id, said_at, was_open, kind, slot,
            confidence, pinned, body, quote, topic, claim)
        VALUES (%(account_id)s, %(room_id)s, %(message_id)s, %(said_at)s, %(was_open)s, %(kind)s,
            %(slot)s, %(confidence)s, %(pinned)s, %(text)s, %(quote)s,
            coalesce(%(topic)s, nextval('fact_groups')),
            coalesce(%(claim)s, nextval('fact_groups')))
        RETURNING id""",
        vars(new)
        | {
            "kind": new.kind.value,
            "slot": new.slot and new.slot.value,
            "text": conn.sealer.seal(clean(new.text)),
            "quote": conn.sealer.seal(clean(new.quote)),
        },
    )
    return fact_id


async def current(
    conn: Connection, audience: Audience, ids: Iterable[FactId] | None = None
) -> list[Fact]:
    """Read what holds now for an audience, all of it or these, oldest first."""
    return await _select(
        conn,
        "(%(ids)s::bigint[] IS NULL OR f.id = ANY(%(ids)s))",
        {"ids": None if ids is None else list(ids)},
        current_facts(audience),
        quotable_facts(audience),
    )


async def profile(conn: Connection, audience: Audience) -> list[Fact]:
    return await _select(
        conn,
        "f.slot IS NOT NULL AND f.account_id = ANY(%s)",
        [audience.speaker.person],
        current_facts(audience),
        quotable_facts(audience),
    )


async def history(conn: Connection, audience: Audience, topic: int) -> list[Fact]:
    """Read every statement on a topic that an audience may have, oldest first."""
    visible = SQL("(SELECT * FROM facts f WHERE {})").format(visible_facts(audience))
    return await _select(conn, "f.topic = %s", [topic], visible, quotable_facts(audience))


async def select(conn: Connection, condition: str, params: Params = None) -> list[Fact]:
    """Read the facts `f` that meet a condition, whole and for no audience: never for a prompt."""
    return await _select(conn, condition, params, SQL("facts"), SQL("true"))


async def get_many(conn: Connection, ids: Iterable[FactId]) -> list[Fact]:
    return await select(conn, "f.id = ANY(%s)", [list(ids)])


async def all_exist(conn: Connection, ids: Iterable[FactId]) -> bool:
    """Say whether none of these has been erased. Ask behind the fence."""
    wanted = list(set(ids))
    query = "SELECT count(*) FROM facts WHERE id = ANY(%s)"
    return not wanted or bool(await conn.value(query, [wanted]) == len(wanted))


async def _select(
    conn: Connection, condition: str, params: Params, source: Composable, quotable: Composable
) -> list[Fact]:
    query = SQL(
        """SELECT f.*, a.name AS speaker, a.key AS speaker_key, {} AS quotable
        FROM {} f JOIN accounts a ON a.id = f.account_id WHERE {} ORDER BY f.said_at, f.id"""
    ).format(quotable, source, SQL(condition))
    return [_fact(conn, row) for row in await conn.rows(query, params)]


def _fact(conn: Connection, row: DictRow) -> Fact:
    return Fact(
        id=row["id"],
        account_id=row["account_id"],
        speaker=conn.unseal(row["speaker"]) or row["speaker_key"],
        room_id=row["room_id"],
        message_id=row["message_id"] if row["quotable"] else None,
        topic=row["topic"],
        claim=row["claim"],
        kind=FactKind(row["kind"]),
        slot=Slot(row["slot"]) if row["slot"] else None,
        text=conn.unseal(row["body"]),
        quote=conn.unseal(row["quote"]) if row["quotable"] else "",
        said_at=row["said_at"],
        confidence=row["confidence"],
        pinned=row["pinned"],
        was_open=row["was_open"],
    )
