"""Faults to plant in the product, each of which the machine has to find."""

from contextlib import contextmanager
from unittest.mock import patch

from rapport_memory.db import audience_rule, facts, files, threads
from rapport_memory.records import Audience


@contextmanager
def rule():
    """Let a person's own words follow them into any room."""

    def heard(asking, row, authored):
        own = f"{row}.account_id = {audience_rule.SPEAKER} AND {authored}"
        return f"({row}.room_id = {audience_rule.ROOM} OR {own})"

    with patch.object(audience_rule, "_heard", heard):
        yield


@contextmanager
def inside():
    """Take whoever writes in a DM for a full member, without asking."""
    with patch("rapport_bots.access.room_kinds.RoomKinds.is_member", return_value=True):
        yield


@contextmanager
def history():
    """Take it that every reader of a channel can read its history."""
    with patch.object(Audience, "reads_history", True):
        yield


@contextmanager
def pause():
    """Let a reply that repeats what was said while paused be recalled."""
    with patch("rapport_memory.private_words.PrivateWords.repeats_paused", return_value=False):
        yield


@contextmanager
def any_file():
    """Let `read_file` open any file that is recallable somewhere."""
    with patch.object(files, "visible_messages", lambda _: "NOT m.thread_only"):
        yield


@contextmanager
def fence():
    """Tell work under way that nothing has been erased since it began."""
    with patch("rapport_memory.db.fence.is_intact", return_value=True):
        yield


@contextmanager
def checkpoints():
    """Fence a thread's turns on erasing, but keep its checkpoint."""

    async def invalidate(conn, ids):
        query = "UPDATE threads SET erasures = erasures + 1 WHERE id = ANY(%s)"
        await conn.execute(query, [list(ids)])

    with patch.object(threads, "invalidate", invalidate):
        yield


@contextmanager
def whole_replies():
    """Erase the whole of a reply for one sentence that repeats erased words."""
    with patch("rapport_memory.forgetting.plan.without", return_value=""):
        yield


@contextmanager
def dependents():
    """Keep the facts that were worded from an erased message."""
    with patch.object(facts, "depending_on", return_value=[]):
        yield


FAULTS = {
    fault.__name__: fault
    for fault in (
        rule,
        inside,
        history,
        pause,
        any_file,
        fence,
        checkpoints,
        whole_replies,
        dependents,
    )
}
