"""Stopping an answer, and rating one. Both take effect at once, and wait for no turn."""

import re

from rapport_bots.access.control import AccessControl
from rapport_bots.platform.cards import Card
from rapport_bots.platform.events import IncomingMessage
from rapport_bots.platform.footer import ANSWER_ACTION
from rapport_memory.db import accounts, messages, stops, votes
from rapport_memory.db.database import Database
from rapport_memory.ids import MessageId, TurnId
from rapport_memory.refs import AccountRef, ThreadRef

ENDED = Card("That answer has already ended.")
NOT_YOURS = Card("Only the person who asked can stop an answer.")
NOT_RATED = Card("That answer can no longer be rated.")
NO_FEEDBACK = Card("Rating answers is turned off here.")
_STOP = re.compile(r"\s*/?stop[.!]*\s*", re.IGNORECASE)
_ACTION = re.compile(rf"{ANSWER_ACTION}(stop|up|down):([0-9]{{1,18}})")


class Steering:
    def __init__(self, db: Database, access: AccessControl, *, takes_votes: bool) -> None:
        self._db, self._access, self._takes_votes = db, access, takes_votes

    async def take_typed_stop(self, message: IncomingMessage) -> bool:
        """Obey "stop" from someone who is waiting for an answer. Otherwise it is a message."""
        if not _STOP.fullmatch(message.text):
            return False
        author = message.author
        async with self._db.fenced(message.ref.channel) as conn:
            turn_id = await stops.first_owed(
                conn, author, message.thread, message.said_at, or_below=message.addressed
            )
            if turn_id and await messages.tombstone(conn, [message.ref]):  # not when it comes again
                await stops.request(conn, turn_id, author)
        return turn_id is not None

    async def press(self, account: AccountRef, thread: ThreadRef, action: str) -> Card | None:
        if not (found := _ACTION.fullmatch(action)):
            return ENDED
        if found[1] != "stop":
            return await self._vote(account, thread, MessageId(int(found[2])), found[1] == "up")
        async with self._db.connection() as conn:
            is_asker = await stops.request(conn, TurnId(int(found[2])), account)
        return {True: None, False: NOT_YOURS, None: ENDED}[is_asker]

    async def rate_last_answer(self, account: AccountRef, thread: ThreadRef, is_up: bool) -> Card:
        async with self._db.connection() as conn:
            reply_id = await votes.last_reply(conn, thread)
        if reply_id is None:
            return Card("There is no answer here to rate yet.")
        return await self._vote(account, thread, reply_id, is_up)

    async def _vote(
        self, account: AccountRef, thread: ThreadRef, reply_id: MessageId, is_up: bool
    ) -> Card:
        if not self._takes_votes:
            return NO_FEEDBACK
        if await self._access.is_blocked(account, thread.room.space):
            return NOT_RATED
        async with self._db.connection() as conn:
            voter = await accounts.ensure(conn, account)
            if not await votes.cast(conn, reply_id, thread.channel, voter.id, is_up):
                return NOT_RATED
        return Card(f"Thanks. Your vote on that answer is {'👍' if is_up else '👎'}.")
