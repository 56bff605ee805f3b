"""Who will read a turn's answer: found out when the turn begins, and checked while it runs."""

from collections.abc import Sequence
from dataclasses import replace

from rapport_bots.turns.deps import TurnDeps
from rapport_graph.turn import ChannelReading, Check, Source, SourceChanged, Turn
from rapport_memory.db import accounts, fence, fetched, rooms, sources
from rapport_memory.db.instructions import Instructions
from rapport_memory.records import Account, Audience, Fact, Message, Room, Thread


async def find_audience(
    deps: TurnDeps, speaker: Account, room: Room, thread: Thread, *, force: bool = False
) -> Audience:
    """Look up who can read a room. With `force`, a recent lookup does not do."""
    room = await deps.room_kinds.for_turn(room, force=force)
    hears_others = room.ref.is_direct or deps.policy.rules(thread.ref.channel).hears_others
    is_member = await deps.room_kinds.is_member(speaker, room)
    audience = Audience(speaker, room, hears_others, is_member, deps.policy.team)
    if audience.hears_team and await deps.source_rooms.look_up_unknown(room.ref.space):
        return replace(audience, lacks_rooms=True)
    return audience


def check_for(deps: TurnDeps, turn: Turn) -> Check:
    """Make the check of a turn's prompts.

    After the first, its readers may have changed too, and what it holds may have been erased.
    """
    is_first = True

    async def check(memories: Sequence[Source], readings: Sequence[ChannelReading]) -> None:
        nonlocal is_first
        if is_first:
            is_first = False
            await check_prompt(deps, turn.audience, memories, readings)
        else:
            await _check_unerased(deps, turn, memories)
            await check_answer(deps, turn.audience, memories, readings, given=turn.instructions)

    return check


async def _check_unerased(deps: TurnDeps, turn: Turn, memories: Sequence[Source]) -> None:
    """Spare the model and the readers erased words. Recording checks again, behind the fence.

    A channel that a tool has read is left to that: it is slow to read again.
    """
    said = [turn.question, *(each for each in memories if isinstance(each, Message))]
    fact_ids = [each.id for each in memories if isinstance(each, Fact)]
    async with deps.db.connection() as conn:
        if not await fence.is_intact(conn, turn.thread, said=said, fact_ids=fact_ids):
            raise SourceChanged
        if turn.preceding and not await fetched.are_intact(conn, turn.preceding.messages):
            raise SourceChanged


async def check_prompt(
    deps: TurnDeps,
    audience: Audience,
    memories: Sequence[Source],
    readings: Sequence[ChannelReading],
) -> None:
    """Raise `SourceChanged` unless the rooms that a prompt draws on still allow it."""
    for channel in {each.channel for each in readings if each.messages}:
        if not await deps.channel_gate.allows(audience, channel):
            raise SourceChanged
    if not (elsewhere := [each for each in memories if each.room_id != audience.room.id]):
        return
    # A DM has its person's own words whoever can read the rooms that they were said in.
    own = audience.speaker.person if audience.is_direct else []
    room_ids = {each.room_id for each in elsewhere if each.account_id not in own}
    await deps.source_rooms.refresh(audience.room.ref.space, room_ids)
    async with deps.db.connection() as conn:
        if not await sources.are_allowed(conn, audience, elsewhere):
            raise SourceChanged


async def check_answer(
    deps: TurnDeps,
    audience: Audience,
    memories: Sequence[Source],
    readings: Sequence[ChannelReading],
    *,
    given: Instructions,
) -> None:
    """Raise `SourceChanged` unless those who can read the room now may hear what a prompt held."""
    async with deps.db.connection() as conn:
        speaker = await accounts.get(conn, audience.speaker.id)
        room = await rooms.find(conn, audience.room.ref)
    if room is None:
        raise SourceChanged
    now = replace(audience, speaker=speaker)
    if audience.room.kind not in (None, room.kind):  # than unknown, nothing is narrower
        now = replace(now, room=await deps.room_kinds.for_turn(room, force=False))
    has_others = any(each.account_id not in speaker.person for each in memories)
    if audience.is_member and (has_others or given.space):
        now = replace(now, is_member=await deps.room_kinds.is_member(speaker, room))
    if audience.reads_history and not now.reads_history:
        raise SourceChanged
    if audience.is_inside and not now.is_inside:  # a prompt has more of the space's than memories
        raise SourceChanged
    await check_prompt(deps, now, memories, readings)
