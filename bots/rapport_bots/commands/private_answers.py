"""When a private memory fits a question in a channel, offer to answer in the DM or share it."""

from collections.abc import Mapping
from datetime import UTC, datetime

from rapport_bots.commands import MemoryCommands, share_action
from rapport_bots.commands.dispatcher import OUTDATED
from rapport_bots.platform.cards import Button, Caller, Card, Choice, CommandSpec, Item
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.registry import traits_of
from rapport_graph.turn import Turn
from rapport_memory.db import accounts, messages, threads, turns
from rapport_memory.db.database import Database
from rapport_memory.ids import MessageId
from rapport_memory.jobs import Jobs
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Query, Window
from rapport_memory.recall.withheld import find_withheld
from rapport_memory.records import Fact
from rapport_memory.refs import MessageRef, Platform, RoomKind

ACTION = "memory:privately:"


class PrivateAnswers:
    """Wraps the `/memory` handler, adding the "Answer me privately" button."""

    def __init__(
        self,
        db: Database,
        jobs: Jobs,
        recall: Recall,
        clients: Mapping[Platform, PlatformClient],
        commands: MemoryCommands,
    ) -> None:
        self._db, self._jobs, self._recall = db, jobs, recall
        self._clients, self._commands = clients, commands
        self.name, self.summary = commands.name, commands.summary

    @property
    def usages(self) -> tuple[CommandSpec, ...]:
        return self._commands.usages

    async def run(self, caller: Caller, text: str) -> Card:
        return await self._commands.run(caller, text)

    async def complete(self, caller: Caller, subcommand: str, typed: str) -> list[Choice]:
        return await self._commands.complete(caller, subcommand, typed)

    async def press(self, caller: Caller, action: str) -> Card:
        if not action.startswith(ACTION):
            return await self._commands.press(caller, action)
        number = action.removeprefix(ACTION)
        if not (number.isdecimal() and len(number) < 18):
            return OUTDATED
        try:
            return await self._ask_in_private(caller, MessageId(int(number)))
        except PlatformError:
            return Card("I couldn't open our DM. Please ask me there.")

    async def offer(self, turn: Turn) -> Card | None:
        """Return a card for the asker alone, if a private memory would have answered the turn."""
        audience, question = turn.audience, turn.question
        if not traits_of(turn.thread.ref.platform).has_ephemeral_messages or audience.is_direct:
            return None
        if audience.speaker.paused or turn.is_unprompted:
            return None
        asked = Query(
            audience, question.text, question.said_at, turn.zone, Window(turn.thread.id, 0)
        )
        if (private := await find_withheld(self._db, self._recall, asked)) is None:
            return None
        buttons = [Button("Answer me privately", f"{ACTION}{question.id}")]
        may_share = any(spec.name == "share" for spec in self.usages)
        if isinstance(private, Fact) and may_share and audience.kind is not RoomKind.EXTERNAL:
            buttons.append(Button("Use in this workspace", share_action([private.id])))
        return Card(
            "Something that you told me in private may answer this. I didn't use it here.",
            items=(Item(private.text),) if isinstance(private, Fact) else (),
            buttons=tuple(buttons),
        )

    async def _ask_in_private(self, caller: Caller, question_id: MessageId) -> Card:
        place = await self._clients[caller.thread.platform].direct_thread(caller.account)
        async with self._db.fenced() as conn:
            account = await accounts.ensure(conn, caller.account)
            asked = await messages.get(conn, question_id)
            if not asked or not asked.ref or asked.from_bot or asked.account_id != account.id:
                return OUTDATED
            direct = await accounts.direct_audience(conn, account)
            thread = await threads.ensure(conn, direct.room, place.channel, place.key)
            again = messages.NewMessage(
                thread,
                account.id,
                asked.text,
                datetime.now(UTC),
                MessageRef(place.channel, asked.ref.key),  # so a second press adds nothing
                thread_only=True,
                parent_id=asked.id,
            )
            if await turns.add_question(conn, again, asked.ref):
                await self._jobs.answer(conn, thread)
        return Card("I'll answer in our DM.")
