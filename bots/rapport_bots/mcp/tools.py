"""Give a turn the servers' tools, if its readers may have them, and say which are missing."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial

from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import MEMBER_SECONDS
from rapport_bots.mcp.approval import request_card
from rapport_bots.mcp.calls import TurnCalls
from rapport_bots.mcp.catalog import Catalog, Selection
from rapport_bots.platform.cards import MAX_ITEMS, Card, Item
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.db.database import Database
from rapport_memory.ids import AccountId
from rapport_memory.records import Audience
from rapport_memory.refs import Platform, SpaceRef

NOT_HERE = (
    "The team's connected tools serve only its full members, where no outsider can read, and so "
    "are not available here."
)
NOT_LOOKED_UP = (
    "The team's connected tools are not available for this answer, because who can read it could "
    "not be looked up."
)
IF_IT_MATTERS = "Say so if the message needs them."


class McpTools:
    def __init__(
        self,
        db: Database,
        catalog: Catalog,
        clients: Mapping[Platform, PlatformClient],
        policy: Policy,
    ) -> None:
        self._db, self._catalog, self._clients, self._policy = db, catalog, clients, policy
        self._told: dict[AccountId, tuple[date, tuple[str, ...]]] = {}

    async def equip(self, turn: Turn) -> Turn:
        """Run the calls that were approved for a turn, and add their results and the tools."""
        calls = TurnCalls(self._db, turn)
        if not (may_use := await self._may_use(turn.audience)):
            why = NOT_LOOKED_UP if may_use is None else NOT_HERE
            results = await calls.resume({}, f"Not run. {why}")
            return replace(turn, results=results, notes=[*turn.notes, f"{why} {IF_IT_MATTERS}"])

        catalog = self._catalog
        await catalog.ready()
        known = {tool.name: tool for each in catalog.servers for tool in catalog.tools_of(each)}
        results = await calls.resume(known, "Not run: that tool is not available now.")
        selection = catalog.select()
        tools = [
            Tool(schema, partial(calls.run, tool), is_kept=True)
            for tool, schema in selection.offered
        ]
        missing = self._missing(selection)
        notes = [*turn.notes, *[" ".join([*missing, IF_IT_MATTERS])] * bool(missing)]
        return replace(turn, tools=[*turn.tools, *tools], results=results, notes=notes)

    async def after_reply(self, turn: Turn) -> list[Card]:
        """List the cards for the asker. Of tools that stay missing, they are told once a day."""
        cards = []
        match await self._may_use(turn.audience):
            case True:
                missing = self._missing(self._catalog.select())
            case may_use:
                missing = (NOT_LOOKED_UP,) if may_use is None else ()
        speaker, news = turn.audience.speaker.id, (turn.today, missing)
        told, self._told[speaker] = self._told.get(speaker), news
        if missing and told != news:
            cards.append(Card(" ".join(missing)))
        if waiting := await TurnCalls(self._db, turn).finish():
            cards.append(request_card(waiting, turn.thread.ref.platform))
        return cards

    async def after_failure(self, turn: Turn) -> list[Card]:
        """Name the calls that were sent before the model failed, so that nobody repeats them."""
        items = [
            Item(call.tool, "It answered." if call.result else "Its outcome is unknown.")
            for call in await TurnCalls(self._db, turn).sent()
        ]
        text = "My model gave no answer, but I had already run this:"
        return [Card(text, tuple(items[-MAX_ITEMS:]))] if items else []

    def _missing(self, selection: Selection) -> tuple[str, ...]:
        down = ", ".join(server.name for server in self._catalog.servers if server.fault)
        counts = Counter(tool.server.name for tool in selection.left_out)
        crowded = ", ".join(f"{count} of {name}" for name, count in counts.items())
        return (
            *[f"There is no connection to {down} just now, so those tools are missing."]
            * bool(down),
            *[f"Some tools are missing, since the model has no room for them: {crowded}."]
            * bool(crowded),
        )

    async def _may_use(self, audience: Audience) -> bool | None:
        """Say whether only full members read a room, or None if that could not be looked up."""
        if self._policy.tools_for_everyone or audience.is_inside:
            return True
        if audience.lookup_failed:
            return None
        platform = audience.room.ref.space.platform
        if not audience.is_direct or audience.room.ref.space.key:
            return False
        # A DM that belongs to no space, as on Discord, counts for those that the operator named.
        try:
            async with asyncio.timeout(MEMBER_SECONDS):
                for key in sorted(self._policy.allowed.spaces):
                    space, who = SpaceRef(platform, key), audience.speaker.ref
                    if await self._clients[platform].roles_in(space, who) is not None:
                        return True
        except (PlatformError, TimeoutError):
            return None
        return False
