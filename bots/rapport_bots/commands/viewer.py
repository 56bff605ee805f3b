"""What a command may show its caller of other people's words."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.commands.subcommand import Invocation
from rapport_memory.db import facts, messages, rooms
from rapport_memory.db.database import Database
from rapport_memory.ids import FactId, MessageId
from rapport_memory.records import Audience, Fact, Message
from rapport_memory.refs import RoomKind


@dataclass(frozen=True)
class Viewer:
    """Reads what an answer to the caller could hold now, in their DM or where they typed."""

    db: Database
    policy: Policy
    room_kinds: RoomKinds

    async def read(
        self, request: Invocation, message_ids: Collection[MessageId], fact_ids: Collection[FactId]
    ) -> tuple[dict[MessageId, Message], dict[FactId, Fact]]:
        if not (message_ids or fact_ids):
            return {}, {}
        async with self.db.connection() as conn:
            sources = await rooms.of_sources(conn, message_ids, fact_ids)
        # One that was open may have turned private unreported.
        doubtful = (room for room in sources if room.kind in (RoomKind.OPEN, None))
        looked_up = [await self.room_kinds.for_command(room) for room in doubtful]
        unknown = {room.id for room in looked_up if room.kind is None}
        said: dict[MessageId, Message] = {}
        stated: dict[FactId, Fact] = {}
        for audience in await self._audiences(request):
            async with self.db.connection() as conn:
                said |= {m.id: m for m in await messages.visible(conn, audience, message_ids)}
                stated |= {f.id: f for f in await facts.visible(conn, audience, fact_ids)}
        return (
            {id: each for id, each in said.items() if each.room_id not in unknown},
            {id: each for id, each in stated.items() if each.room_id not in unknown},
        )

    async def _audiences(self, request: Invocation) -> list[Audience]:
        caller, place = request.account, request.caller.thread
        is_member = await self.room_kinds.is_member(caller, request.audience.room)
        direct = replace(request.audience, is_member=is_member, team=self.policy.team)
        async with self.db.connection() as conn:
            # A Discord DM is in no server, so only the channel can stand for one.
            is_apart = place.room.space != direct.room.ref.space
            room = await (rooms.ensure if is_apart else rooms.find)(conn, place.room)
        if room is None or room.ref.is_direct:
            return [direct]
        room = await self.room_kinds.for_command(room)
        hears_others = self.policy.rules(place.channel).hears_others
        return [Audience(caller, room, hears_others, team=self.policy.team), direct]
