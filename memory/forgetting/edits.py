"""Plan what follows when a message is edited on its platform."""

import re

from memory.db import erasing, provenance
from memory.db.database import Connection
from memory.forgetting.clues import Finder, clues_in
from memory.forgetting.echoes import Origin
from memory.forgetting.plan import Plan
from memory.forgetting.redaction import cut
from memory.records import Fact, Message
from memory.refs import MessageRef


async def plan_edit(conn: Connection, ref: MessageRef, text: str) -> Plan:
    """Plan an edit, and queue its learning.

    A message that has expired, or lost words to forgetting, is never read in again. It only
    loses what the edit took out.
    """
    said, outlived = await erasing.at_refs(conn, [ref])
    plan = Plan()
    await plan.take(conn, stated=[fact for fact in outlived if _lost(fact.quote, text)])
    for message in said:
        _, learned = await erasing.derived_from(conn, [message.id])
        if await erasing.is_buried(conn, ref):
            _take_out(plan, message, learned, text)
        elif message.text != text:
            _rewrite(plan, message, learned, text, _lost(message.text, text))
            await provenance.credit_source(conn, plan.facts, message.id)
            await erasing.learn_again(conn, message.id)
    await plan.take_copies(conn)
    await plan.add_echoes(conn)
    return plan


def _take_out(plan: Plan, message: Message, learned: list[Fact], text: str) -> None:
    if lost := _lost(message.text, text):
        finder, words = Finder(), re.finditer(r"\S+", message.text)
        rest = cut(message.text, [word.span() for word in words if finder.find(word[0], lost)])
        stale = [fact for fact in learned if finder.find(fact.quote, lost)]
        _rewrite(plan, message, stale, rest, lost)


def _rewrite(plan: Plan, message: Message, stale: list[Fact], text: str, lost: set[str]) -> None:
    plan.new_texts[message] = text
    plan.drop(stated=stale)
    source = message.id, message.thread_id
    plan.origins.append(Origin(lost.copy, source, [fact.id for fact in stale]))


def _lost(old: str, new: str) -> set[str]:
    clues = clues_in(old)
    return clues - Finder().find(new, clues)
