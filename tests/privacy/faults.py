"""Faults to plant in the product, each of which the machine has to find."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from rapport_bots.workspace_import import WorkspaceImport
from rapport_graph.citations import Citations
from rapport_memory.db import audience_rule, drafts, facts, files, instructions, threads
from rapport_memory.records import Audience
from rapport_memory.refs import RoomKind

FAULTS = {}


def fault(plant):
    FAULTS[plant.__name__] = contextmanager(plant)
    return FAULTS[plant.__name__]


@fault
def rule():
    """Let a person's own words follow them into any room."""

    def heard(asking, row, authored):
        own = f"{row}.account_id = {audience_rule.SPEAKER} AND {authored}"
        return f"({row}.room_id = {audience_rule.ROOM} OR {own})"

    with patch.object(audience_rule, "_heard", heard):
        yield


@fault
def inside():
    """Take whoever writes in a DM for a full member, without asking."""
    with patch("rapport_bots.access.room_kinds.RoomKinds.is_member", return_value=True):
        yield


@fault
def history():
    """Take it that every reader of a channel can read its history."""
    with patch.object(Audience, "reads_history", True):
        yield


@fault
def pause():
    """Let a reply that repeats what was said while paused be recalled."""
    with patch("rapport_memory.private_words.PrivateWords.repeats_paused", return_value=False):
        yield


@fault
def any_file():
    """Let `read_file` open any file that is recallable somewhere."""
    with (
        patch.object(files, "visible_messages", lambda _: "NOT m.thread_only"),
        patch("rapport_memory.db.sources.are_allowed", return_value=True),  # it would notice too
    ):
        yield


@fault
def fence():
    """Tell work under way that nothing has been erased since it began."""
    with (
        patch("rapport_memory.db.fence.is_intact", return_value=True),
        patch("rapport_memory.db.sources.are_allowed", return_value=True),  # it would notice too
    ):
        yield


@fault
def checkpoints():
    """Fence a thread's turns on erasing, but keep its checkpoint."""

    async def invalidate(conn, ids):
        query = "UPDATE threads SET erasures = erasures + 1 WHERE id = ANY(%s)"
        await conn.execute(query, [list(ids)])

    with patch.object(threads, "invalidate", invalidate):
        yield


@fault
def whole_replies():
    """Erase the whole of a reply for one sentence that repeats erased words."""
    with patch("rapport_memory.forgetting.plan.without", return_value=""):
        yield


@fault
def dependents():
    """Keep the facts that were worded from an erased message."""
    with patch.object(facts, "depending_on", return_value=[]):
        yield


@fault
def imports():
    """Take every imported channel's past for open."""

    async def readers_of(self, room):
        return await self.client.room_kind(room.ref), True

    with patch.object(WorkspaceImport, "_readers_of", readers_of):
        yield


def _team_memory_without(condition):
    """Drop one condition on what is in team memory."""
    whole = audience_rule.in_team_memory

    def without(row):
        assert condition.format(row) in whole(row)
        return whole(row).replace(condition.format(row), "true")

    return patch.object(audience_rule, "in_team_memory", without)


def _reading_as_if(change):
    """Apply the rule for fetched history to another audience or channel than the real ones."""

    def may_read(audience, channel, *, speaker_can_read):
        audience, channel, can_read = change(audience, channel, speaker_can_read)
        return audience_rule.may_read_channel(audience, channel, speaker_can_read=can_read)

    return patch("rapport_bots.reading.gate.may_read_channel", may_read)


def _outsiders_as_members(audience):
    if audience.kind is RoomKind.EXTERNAL:
        return replace(audience, room=replace(audience.room, kind=RoomKind.CLOSED))
    return audience


def _cite_any(self, key):
    return int(key[1:]) if key.startswith("m") else None


async def _all_instructions(read, conn, thread, *, is_inside):
    return await read(conn, thread, is_inside=True)


def _returning(target, value=None):
    return partial(patch, target, return_value=value)


FAULTS |= {
    "team_open_then": partial(_team_memory_without, "{}.was_open IS TRUE"),
    "team_open_now": partial(_team_memory_without, "kind = 'open'"),
    "team_given": partial(_team_memory_without, "{}.for_team"),
    "team_inside": partial(
        patch.object, Audience, "hears_team", property(lambda a: a.team.includes_room(a.room.ref))
    ),
    "team_takes_part": partial(patch.object, Audience, "hears_team", Audience.is_inside),
    "unreported": _returning("rapport_bots.access.source_rooms._is_due", False),
    "source_changes": _returning("rapport_memory.db.sources.are_allowed", True),
    "readers_change": _returning("rapport_bots.turns.turn.check_answer"),
    "read_closed": partial(
        _reading_as_if, lambda a, channel, can: (a, replace(channel, kind=RoomKind.OPEN), can)
    ),
    "read_outside": partial(_reading_as_if, lambda a, c, can: (_outsiders_as_members(a), c, can)),
    "read_in_dm": partial(_reading_as_if, lambda audience, channel, _: (audience, channel, True)),
    "read_paused": _returning("rapport_memory.db.fetched.paused", set()),
    "fetched_trail": _returning("rapport_memory.db.fetched.add_sources"),
    "excluded_past": _returning("rapport_memory.db.exclusions.exclude_past"),
    "citations": partial(patch.object, Citations, "get", _cite_any),
    "drafts": partial(patch.object, drafts, "drop"),
    "instructions": partial(
        patch.object, instructions, "read", partial(_all_instructions, instructions.read)
    ),
    "reminders": _returning("rapport_bots.reminders.firing.Firing._objection", ""),
    "tool_calls": _returning("rapport_memory.db.tool_calls.erase_words"),
    "votes": _returning("rapport_memory.db.votes.drop"),
    "items": _returning("rapport_memory.db.store_items.erase", 0),
}
