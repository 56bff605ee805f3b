"""One attempt at a turn, and its calls to servers. None that may change something is sent twice.

Such a call is stored, and marked as started, before it is sent. A turn that starts again finds
it there, and gets its result, or is told that the outcome is unknown.
"""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from rapport_bots.mcp.approval import shown_arguments
from rapport_bots.mcp.catalog import ServerTool
from rapport_bots.mcp.server import NoResult, ServerDown
from rapport_bots.platform.cards import MAX_ITEMS
from rapport_graph.state import ToolResult, TurnState
from rapport_graph.turn import Turn
from rapport_memory.db import fence, tool_calls
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.tool_calls import StoredCall
from rapport_memory.errors import RapportError
from rapport_memory.records import Fact, Message
from rapport_memory.text import clean

MOST_SHOWN = 8_000  # characters of arguments in one request for approval

WAITING = (
    "Not run yet. After your reply the speaker is privately shown this call, to approve or "
    "decline. If they approve, you get its result in a new message and can go on. Say briefly that "
    "it waits for them and that /memory approve shows it, and make no call that depends on it."
)
TOO_LONG = (
    f"Not run: the speaker must approve it, and can be shown only {MAX_ITEMS} calls with "
    f"{MOST_SHOWN:,} characters of arguments at a time. Make it shorter, or do it in steps."
)
NOBODY_THERE = (
    "Not run: it needs approval, and nobody is here to give it, since this message was scheduled. "
    "Say what you would have done, and that they can ask you for it."
)
UNKNOWN = (
    "It is not known whether the call took effect. Do not repeat it: check with a tool that only "
    "reads, or else tell the speaker to check."
)
INTERRUPTED = f"The call was sent, and there is no result. {UNKNOWN}"
HIDDEN = "The call was made. Its result is not for those who can read this channel now."
REPEATED = "Not run again: this very call was made before. That time:\n{}"
CALLED_OFF = "Not run: the answer was stopped, or its conversation was edited or partly erased."
EXPIRED = "Not run: its approval has expired."


class TurnCalls:
    def __init__(self, db: Database, turn: Turn) -> None:
        self._db, self._turn = db, turn
        self._earlier: list[StoredCall] = []  # approved for this turn, or sent and never reported
        self._answered: dict[str, list[int]] = defaultdict(list)  # each call's rounds
        self._waiting: dict[str, int] = {}  # each call's size, as it is shown
        self._in_order = asyncio.Lock()

    async def resume(
        self, tools: Mapping[str, ServerTool], refusal: str, on_status: Callable[[str], None]
    ) -> list[ToolResult]:
        """Run what was approved for this turn, and list the results that no reply has yet.

        A call whose tool is not among `tools` gets the `refusal`.
        """
        question, reads_history = self._turn.question, self._turn.audience.reads_history
        async with self._db.connection() as conn:
            await tool_calls.withdraw(conn, [question.id])  # an earlier attempt's
            self._earlier = await self._unreported(conn)
        results, stopped, hides = [], "", self._turn.hides_results
        for call in self._earlier:
            if call.is_started:
                result = HIDDEN if call.result and hides else call.result
                text, has_result = result or INTERRUPTED, bool(result)
            elif stopped:
                text, has_result = stopped, False
            else:
                if tool := tools.get(call.tool):
                    on_status(tool.status)
                text, has_result = await self._run_approved(call, tool, refusal)
            if not has_result and call.runs_for == question.id:
                stopped = "Not run: the call before it did not finish."
            is_shown = not hides and (reads_history or call.question_id == question.id)
            arguments = call.arguments if is_shown else ""
            results.append(ToolResult("", call.tool, arguments or "…", text, is_kept=True))
        return results

    async def run(
        self, tool: ServerTool, arguments: dict[str, Any], turn: Turn, draft: TurnState
    ) -> str:
        """Make a call of the model's, or store it for approval."""
        written = clean(json.dumps(tool.own_arguments(arguments), ensure_ascii=False))
        if tool.listed.is_read_only:
            await tool.server.check()
            return await tool.server.call(tool.listed.name, json.loads(written))

        async with self._in_order:  # the asker is shown, and a server gets, the model's order
            return await self._run_once(tool, written, draft)

    async def _run_once(self, tool: ServerTool, written: str, draft: TurnState) -> str:
        key = json.dumps([tool.name, json.loads(written)], sort_keys=True)
        # A later round may want an answered call again, as when a file is staged twice.
        repeats = sum(at < len(draft.rounds) for at in self._answered[key])
        async with self._db.connection() as conn:
            digest = conn.cipher.keyed_hash(f"{repeats}{key}", 16)
            stored = await tool_calls.in_thread(conn, self._turn.question)
        earlier = {call.id for call in self._earlier}
        sent = [call for call in stored if call.is_started and call.id in earlier]
        own = [c for c in stored if c.is_started and c.question_id == self._turn.question.id]
        if same := next((call for call in sent + own if call.digest == digest), None):
            return REPEATED.format(same.result or INTERRUPTED)
        # A model that starts again, or tries again, seldom words a call the same way twice.
        in_doubt = {call.tool for call in sent} | {call.tool for call in own if not call.result}
        if tool.needs_approval or tool.name in in_doubt:
            replaced = [c for c in stored if c.digest == digest and c.runs_for is None]
            return await self._ask(tool, written, key, digest, draft, replaced)

        await tool.server.check()
        if not (call := await self._store(tool, written, digest, draft, needs_approval=False)):
            return REPEATED.format(INTERRUPTED)
        text, has_result = await self._send(call, tool)
        if has_result:
            self._answered[key].append(len(draft.rounds))
        return text

    async def finish(self) -> None:
        """Delete the calls whose results the reply now holds."""
        async with self._db.connection() as conn:
            await tool_calls.delete(conn, [call.id for call in await self._unreported(conn)])

    async def _unreported(self, conn: Connection) -> list[StoredCall]:
        """List this turn's calls, and those of the speaker's earlier turns that had no answer."""
        question, reads_history = self._turn.question, self._turn.audience.reads_history
        return [
            call
            for call in await tool_calls.in_thread(conn, question)
            if call.runs_for == question.id
            or (call.is_started and reads_history and not call.is_expired)
        ]

    async def _ask(
        self,
        tool: ServerTool,
        written: str,
        key: str,
        digest: bytes,
        draft: TurnState,
        replaced: list[StoredCall],
    ) -> str:
        question = self._turn.question
        is_approved_job = any(
            call.runs_for == question.id != call.question_id for call in self._earlier
        )
        if self._turn.is_unprompted and not is_approved_job:
            return NOBODY_THERE
        with_it = self._waiting | {key: len(shown_arguments(written))}
        if len(with_it) > MAX_ITEMS or sum(with_it.values()) > MOST_SHOWN:
            return TOO_LONG
        self._waiting = with_it
        async with self._db.connection() as conn:  # or both requests could be approved
            await tool_calls.withdraw(conn, {c.question_id for c in replaced} - {question.id})
        await self._store(tool, written, digest, draft, needs_approval=True)
        return WAITING

    async def _store(
        self,
        tool: ServerTool,
        written: str,
        digest: bytes,
        draft: TurnState,
        *,
        needs_approval: bool,
    ) -> StoredCall | None:
        turn, sources = self._turn, list(draft.sources)
        said = [turn.question, *(each for each in sources if isinstance(each, Message))]
        fact_ids = [each.id for each in sources if isinstance(each, Fact)]
        rooms = [each.room_id for each in sources]
        async with self._db.fenced(turn.thread.room_id, *rooms) as conn:
            if not await fence.is_intact(conn, turn.thread, said=said, fact_ids=fact_ids):
                raise RapportError(CALLED_OFF)
            return await tool_calls.add(
                conn,
                turn.question,
                tool.name,
                written,
                digest,
                sources,
                needs_approval=needs_approval,
            )

    async def _run_approved(
        self, call: StoredCall, tool: ServerTool | None, refusal: str
    ) -> tuple[str, bool]:
        if call.is_expired or not tool:
            return (EXPIRED if call.is_expired else refusal), False
        try:
            await tool.server.check()
        except ServerDown as error:
            return str(error), False
        return await self._send(call, tool)

    async def _send(self, call: StoredCall, tool: ServerTool) -> tuple[str, bool]:
        """Return what the model is told, and whether that is the server's answer."""
        async with self._db.connection() as conn:
            if not await tool_calls.start(conn, call.id):
                return CALLED_OFF, False
        try:
            result = await tool.server.call(tool.listed.name, json.loads(call.arguments))
        except NoResult as error:
            return f"{error} {UNKNOWN}", False
        async with self._db.connection() as conn:
            await tool_calls.finish(conn, call.id, result)
        return result, True
