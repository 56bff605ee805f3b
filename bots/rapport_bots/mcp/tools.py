"""Give a turn the servers' tools, if its readers may have them, and say which are missing."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from functools import partial

from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import MEMBER_SECONDS
from rapport_bots.mcp.approval import outcome_card, request_card
from rapport_bots.mcp.calls import TurnCalls
from rapport_bots.mcp.catalog import Catalog, OfferedTools
from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.db import tool_calls
from rapport_memory.db.database import Database
from rapport_memory.ids import AccountId
from rapport_memory.records import Audience, Message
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
NO_RESULTS = "What any tool returned in earlier turns is left out."
ASKING = "Preparing a request for approval"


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

    async def equip(self, turn: Turn, on_status: Callable[[str], None]) -> Turn:
        """Run the calls that were approved for a turn, and add their results and the tools."""
        may_use = await self._may_use(turn.audience)
        # Results were never posted, so a newcomer has not read them. A DM has no newcomers.
        turn = replace(turn, hides_results=not (may_use or turn.audience.is_direct))
        calls = TurnCalls(self._db, turn)
        if not may_use:
            why = NOT_LOOKED_UP if may_use is None else NOT_HERE
            results = await calls.resume({}, f"Not run. {why}", on_status)
            note = " ".join([why, IF_IT_MATTERS, *[NO_RESULTS] * turn.hides_results])
            return replace(turn, results=results, notes=[*turn.notes, note])

        catalog = self._catalog
        await catalog.ready()
        known = {tool.name: tool for each in catalog.servers for tool in catalog.tools_of(each)}
        results = await calls.resume(known, "Not run: that tool is not available now.", on_status)
        selection = catalog.select()
        tools = [
            Tool(
                schema,
                partial(calls.run, tool),
                is_kept=True,
                status=ASKING if tool.needs_approval else tool.status,
            )
            for tool, schema in selection.offered
        ]
        missing = self._missing(selection)
        notes = [*turn.notes, *[" ".join([*missing, IF_IT_MATTERS])] * bool(missing)]
        return replace(turn, tools=[*turn.tools, *tools], results=results, notes=notes)

    async def closing_card(
        self, question: Message, platform: Platform, *, is_answered: bool
    ) -> Card | None:
        """Ask about the calls that wait or, if no whole answer came, say what became of each.

        It rests on stored rows alone, so a worker that takes the turn over shows the same card.
        """
        async with self._db.connection() as conn:
            if is_answered:
                waiting = await tool_calls.waiting(conn, question.account_id)
                calls = [call for call in waiting if call.question_id == question.id]
                return request_card(calls, platform) if calls else None
            await tool_calls.withdraw(conn, [question.id])
            stored = await tool_calls.in_thread(conn, question)
        calls = [call for call in stored if call.runs_for == question.id]
        return outcome_card(calls) if calls else None

    async def after_reply(self, turn: Turn) -> list[Card]:
        """Drop the calls that the reply holds, and name missing tools to the asker once a day."""
        await TurnCalls(self._db, turn).finish()
        match await self._may_use(turn.audience):
            case True:
                missing = self._missing(self._catalog.select())
            case may_use:
                missing = (NOT_LOOKED_UP,) if may_use is None else ()
        speaker, news = turn.audience.speaker.id, (turn.today, missing)
        told, self._told[speaker] = self._told.get(speaker), news
        return [Card(" ".join(missing))] if missing and told != news else []

    def _missing(self, selection: OfferedTools) -> tuple[str, ...]:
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
