"""Who will read a turn's answer: found out when the turn begins, and checked while it runs."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.reply_sink import SourceChanged
from rapport_graph.turn import ChannelReading, Check, Source
from rapport_memory.db import accounts, rooms, sources
from rapport_memory.db.instructions import Instructions
from rapport_memory.records import Account, Audience, Room, Thread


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


def check_for(deps: TurnDeps, audience: Audience, given: Instructions) -> Check:
    """Make the check of a turn's prompts. After the first, its readers may have changed too."""
    later = partial(check_answer, given=given)
    checks: Iterator[Callable[..., Awaitable[None]]] = chain([check_prompt], repeat(later))
    return lambda memories, readings: next(checks)(deps, audience, memories, readings)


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
