"""The facts that a model worded after reading a message which is now erased or changed.

They may hold its words, so they go too, and are learned again from what is left.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from rapport_memory.db import erasure, lost_facts, provenance, shares
from rapport_memory.db.database import Connection
from rapport_memory.db.lost_facts import LostFact
from rapport_memory.forgetting.plan import ErasurePlan
from rapport_memory.forgetting.repeats import ErasedWords
from rapport_memory.ids import FactId, MessageId
from rapport_memory.recall.keywords import keywords_in
from rapport_memory.records import Fact


def passed_on(erased: Iterable[ErasedWords], dependents: Collection[Fact]) -> list[ErasedWords]:
    """Give the erased words again that these facts may have carried into prompts."""
    borrowers: dict[str, list[FactId]] = defaultdict(list)
    for fact in dependents:
        for keyword in keywords_in(f"{fact.text} {fact.english}") - keywords_in(fact.quote):
            borrowers[keyword].append(fact.id)
    found = []
    for words in erased:
        lost = keywords_in(words.text) - keywords_in(words.kept)
        if ids := {id for keyword in lost for id in borrowers.get(keyword, ())}:
            found.append(replace(words, source=None, fact_ids=tuple(sorted(ids))))
    return found


async def erase_dependents(conn: Connection, plan: ErasurePlan, dependents: list[Fact]) -> None:
    """Erase these facts, and queue them for learning. Call it just before the plan is applied."""
    texts = {message.id: text for message, text in plan.new_texts.items()}
    reworded = [fact.id for fact in plan.facts.values() if fact.depends_on]
    if not (dependents or texts or reworded):
        return
    # A later erasure of something else that they depended on must still find the replies.
    await provenance.move_recalls_to_context(conn, [*reworded, *(f.id for f in dependents)])
    shared = await shares.among(conn, [fact.id for fact in dependents])
    await erasure.delete(conn, [], [fact.id for fact in dependents])
    await lost_facts.drop(conn, plan.edited)  # those are read anew as a whole
    cut = [
        replace(each, quote="")
        for each in await lost_facts.of(conn, texts)
        if each.quote not in texts[each.message_id]
    ]
    rows: dict[tuple[MessageId, int], list[Fact]] = {}  # a statement has one on each of its topics
    for fact in dependents:
        if fact.message_id:
            rows.setdefault((fact.message_id, fact.claim), []).append(fact)
    lost = [
        LostFact(
            same[-1].id,
            message_id,
            same[-1].topic,
            any(fact.pinned for fact in same),
            any(fact.id in shared or fact.share_lapsed for fact in same),
            plan.new_quotes.get(same[-1], same[-1].quote),
        )
        for (message_id, _), same in rows.items()
    ]
    await lost_facts.add(conn, [*cut, *lost])
