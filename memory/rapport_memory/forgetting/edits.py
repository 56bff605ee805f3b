"""Plan what follows when a message is edited on its platform."""

import re
from collections.abc import Mapping

from rapport_memory.db import deleted_files, erasure
from rapport_memory.db.database import Connection
from rapport_memory.forgetting.plan import ErasurePlan
from rapport_memory.forgetting.redaction import cut
from rapport_memory.forgetting.repeats import ErasedWords
from rapport_memory.recall.keywords import KeywordFinder, keywords_in
from rapport_memory.records import Fact, Message
from rapport_memory.refs import MessageRef


async def plan_edit(conn: Connection, ref: MessageRef, text: str) -> ErasurePlan:
    """Plan an edit, and its learning.

    A message that has expired, or lost words to forgetting, is never read in again. It only
    loses what the edit took out.
    """
    said, outlived = await erasure.at_refs(conn, [ref])
    plan = ErasurePlan(fetched_edits={} if said else {ref: text})
    await plan.add_with_derived(conn, stated=[fact for fact in outlived if _lost(fact.quote, text)])
    for message in said:
        _, learned = await erasure.derived_from(conn, [message.id])
        if await erasure.has_tombstone(conn, ref):
            _take_out(plan, message, learned, text)
        elif message.text != text:
            _rewrite(plan, message, learned, text)
            plan.edited.add(message.id)
    await plan.add_copies(conn)
    return plan


async def removed_files(
    conn: Connection, ref: MessageRef, kept: Mapping[str, str]
) -> list[Message]:
    """Read the stored files that a message no longer has. `kept` names the others, by id."""
    headings = tuple(f"[Attached file {name}]" for name in kept.values())
    by_name = [m for m in await deleted_files.without_key(conn, ref) if not m.is_shown_with_parent]
    by_id = await deleted_files.missing_from(conn, ref, kept)
    return by_id + [file for file in by_name if not file.text.startswith(headings)]


def _take_out(plan: ErasurePlan, message: Message, learned: list[Fact], text: str) -> None:
    if lost := _lost(message.text, text):
        finder, words = KeywordFinder(), re.finditer(r"\S+", message.text)
        rest = cut(message.text, [word.span() for word in words if finder.find(word[0], lost)])
        _rewrite(plan, message, [fact for fact in learned if finder.find(fact.quote, lost)], rest)


def _rewrite(plan: ErasurePlan, message: Message, stale: list[Fact], text: str) -> None:
    plan.new_texts[message] = text
    plan.add(stated=stale)
    if _lost(message.text, text):
        source, fact_ids = (message.id, message.thread_id), tuple(fact.id for fact in stale)
        plan.erased_words.append(ErasedWords(message.text, message.room_id, source, fact_ids, text))


def _lost(old: str, new: str) -> set[str]:
    keywords = keywords_in(old)
    return keywords - KeywordFinder().find(new, keywords)
