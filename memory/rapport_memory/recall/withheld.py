"""Whether the audience rule kept the best answer to a question out of its room."""

from dataclasses import replace

from rapport_memory.db import accounts, candidates, facts
from rapport_memory.db.database import Database
from rapport_memory.recall.cutoff import select
from rapport_memory.recall.recall import TURN_TIMEOUT_SECONDS, Recall
from rapport_memory.recall.repeats import earlier_askings
from rapport_memory.recall.results import Query
from rapport_memory.records import Fact, Message


async def find_withheld(db: Database, recall: Recall, asked: Query) -> Fact | Message | None:
    """Return the best match from the speaker's DM, if the query's own room may not have it.

    Show the result to the speaker alone, and never put it in a prompt.
    """
    here = asked.audience
    async with db.connection() as conn:
        direct = await accounts.direct_audience(conn, here.speaker)
    found = await recall.scorer.score(replace(asked, audience=direct), TURN_TIMEOUT_SECONDS)
    chosen = select(found)
    async with db.connection() as conn:
        if chosen.topics:
            topic = max(chosen.topics, key=chosen.topics.__getitem__)
            known = await facts.history(conn, here, topic)
            for fact in (await facts.history(conn, direct, topic))[-1:]:
                # A colleague may have said it in the open too, or changed it since.
                if not any(k.claim == fact.claim or k.said_at > fact.said_at for k in known):
                    return fact
            return None
        asked_before = found.messages.id[earlier_askings(found)[1]]  # which told nothing
        told = [each for each in chosen.episodes if each.found not in asked_before]
        best = [each.found for each in sorted(told, key=lambda each: -each.score)[:1]]
        if not best or await candidates.read_messages(conn, here, best):
            return None
        return next(iter((await candidates.read_messages(conn, direct, best)).values()), None)
