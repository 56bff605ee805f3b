"""Checking a prompt's memories against the audience rule again, after they were recalled."""

from collections.abc import Collection

from rapport_memory.db.audience_rule import (
    audience_params,
    quotable_facts,
    visible_facts,
    visible_messages,
)
from rapport_memory.db.database import Connection
from rapport_memory.records import Audience, Fact, Message


async def are_allowed(
    conn: Connection, audience: Audience, sources: Collection[Message | Fact]
) -> bool:
    """Say whether an audience may have all these, with the quotes that the facts came with."""
    stated = [each for each in sources if isinstance(each, Fact)]
    params = audience_params(
        audience,
        said=list({each.id for each in sources if isinstance(each, Message)}),
        stated=list({fact.id for fact in stated}),
        quoted=[fact.id for fact in stated if fact.message_id],
    )
    return bool(
        await conn.value(
            f"""SELECT cardinality(%(said)s::bigint[]) = (
                SELECT count(*) FROM messages m
                WHERE m.id = ANY(%(said)s::bigint[]) AND {visible_messages(audience)})
            AND cardinality(%(stated)s::bigint[]) = (
                SELECT count(*) FROM facts f
                WHERE f.id = ANY(%(stated)s::bigint[]) AND {visible_facts(audience)}
                    AND (f.id <> ALL(%(quoted)s::bigint[]) OR {quotable_facts(audience)}))""",
            params,
        )
    )
