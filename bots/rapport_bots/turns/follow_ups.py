"""The cards that only the asker is shown after a reply."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from datetime import date

from rapport_bots.commands import MemoryCommands
from rapport_bots.commands.matcher import starts_with_forget
from rapport_bots.commands.private_answers import PrivateAnswers
from rapport_bots.platform.cards import MAX_ITEMS, Caller, Card, Item
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError, TransientError
from rapport_graph.turn import Answer, Turn
from rapport_memory.db import accounts
from rapport_memory.db.database import Database
from rapport_memory.ids import AccountId, RoomId
from rapport_memory.refs import Platform

log = logging.getLogger(__name__)

GREETING = (
    "I remember what you tell me: /memory show lists it, and /memory help shows what else I do. "
    "What you say in a DM stays private until you share it."
)
TEAM_GREETING = " What you say to me in a public channel can also answer your colleagues elsewhere."
TEAM_NEWS = (
    "Something has changed: what you say to me in a public channel, with its files, can now answer "
    "your colleagues elsewhere. DMs and private channels stay private. /memory forget takes "
    "something back."
)
ROOMS_WITHHELD = (
    "I couldn't look up some public channels just now, so I answered without what was said there. "
    "If that answer lacks something, ask again in a minute."
)
NO_ERASING = (
    "Nothing was erased: my model can't start that. Use /memory forget, followed by a few words "
    "of what should go."
)
LOOKUP_FAILED = (
    "I couldn't look up who can read this just now, so I answered without {}. If that answer "
    "lacks something, ask again."
)
HIDDEN_HISTORY = (
    "Not everyone may read the history of the channel where you just asked, so there I see no "
    "earlier messages, only your question and what it quotes."
)
SEND_TRIES = 3


class FollowUps:
    def __init__(
        self,
        db: Database,
        clients: Mapping[Platform, PlatformClient],
        commands: MemoryCommands,
        private_answers: PrivateAnswers,
    ) -> None:
        self._db, self._clients = db, clients
        self._commands, self._private_answers = commands, private_answers
        self._told_on: dict[tuple[AccountId, RoomId], date] = {}  # of a hidden history

    async def send(self, turn: Turn, answer: Answer) -> None:
        """Greet a newcomer, name what was not read, and offer what the answer leads to."""
        caller = _asker(turn)
        greeting = await self._greeting(turn)
        if greeting and caller.thread.platform is not Platform.LOCAL:  # it has its own banner
            await self.send_ephemeral(caller, Card(greeting))
        if withheld := self._withheld(turn):
            await self.send_ephemeral(caller, Card(withheld))
        if unread := answer.unread:
            items = tuple(Item(file.name, file.reason) for file in unread[:MAX_ITEMS])
            await self.send_ephemeral(caller, Card("I couldn't read all of the files.", items))
        if answer.omissions:
            cut = answer.omissions[:MAX_ITEMS]
            items = tuple(Item(each.what, f"I left out {each.left_out}.") for each in cut)
            await self.send_ephemeral(
                caller, Card("That was more than my model can read at once.", items)
            )
        for read in answer.readings:
            if read.result and read.gaps:
                items = tuple(map(Item, read.gaps))
                await self.send_ephemeral(
                    caller, Card(f"I did not read all of {read.label}.", items)
                )
        if (words := answer.to_forget) is not None:
            await self.send_ephemeral(
                caller, await self._commands.propose_forgetting(caller, words)
            )
        elif not answer.had_tools and starts_with_forget(turn.question.text):
            await self.send_ephemeral(caller, Card(NO_ERASING))
        elif offer := await self._private_answers.offer(turn):
            await self.send_ephemeral(caller, offer)

    async def _greeting(self, turn: Turn) -> str:
        """Say once who can hear a person's words, and once more if team memory comes later."""
        speaker, of_team = turn.audience.speaker, turn.audience.team.is_on
        if speaker.greeted and (speaker.told_of_team or not of_team):
            return ""
        async with self._db.connection() as conn:
            if not await accounts.mark_greeted(conn, speaker.id, of_team=of_team):
                return ""
        return TEAM_NEWS if speaker.greeted else GREETING + TEAM_GREETING * of_team

    def _withheld(self, turn: Turn) -> str:
        """Say what a room's readers kept from a prompt. What is always so is said once a day."""
        audience = turn.audience
        if audience.lookup_failed:
            history = "" if audience.reads_history else "the earlier messages, "
            team = " or what colleagues said" * audience.team.is_on
            elsewhere = team if audience.is_direct else " or what I know from elsewhere"
            return LOOKUP_FAILED.format(f"{history}the admins' notes{elsewhere}")
        if audience.lacks_rooms:
            return ROOMS_WITHHELD
        if audience.reads_history or not turn.thread.last_position:
            return ""
        key = audience.speaker.id, audience.room.id
        told_on, self._told_on[key] = self._told_on.get(key), turn.today
        return "" if told_on == turn.today else HIDDEN_HISTORY

    async def tell(self, turn: Turn, text: str) -> None:
        await self.send_ephemeral(_asker(turn), Card(text))

    async def show(self, turn: Turn, cards: Iterable[Card]) -> None:
        for card in cards:
            await self.send_ephemeral(_asker(turn), card)

    async def send_ephemeral(self, caller: Caller, card: Card) -> None:
        """Show a card if the platform will. No turn fails for want of one."""
        for _ in range(SEND_TRIES):
            try:
                client = self._clients[caller.thread.platform]
                return await client.send_ephemeral(caller.thread, caller.account, card)
            except PlatformError as error:
                log.warning("A card was not shown: %s", error)
                if not (isinstance(error, TransientError) and error.retry_after):
                    break  # it may have been shown after all
                await asyncio.sleep(error.retry_after)
        return None


def _asker(turn: Turn) -> Caller:
    return Caller.of(turn.audience.speaker, turn.thread.ref, turn.question.ref)
