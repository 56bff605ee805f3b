"""Limits on messages and tokens, counted in the database so that they hold across workers."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from rapport_bots.access.policy import Policy
from rapport_memory.db import access, accounts, token_use
from rapport_memory.db.batch_queue import TALK_KEY
from rapport_memory.db.database import Connection, Database
from rapport_memory.ids import AccountId
from rapport_memory.records import Account
from rapport_memory.refs import Platform, ThreadRef

MINUTE = timedelta(minutes=1)
TALK_SHARE = 0.5
TOO_FAST = "You're writing faster than I'm allowed to answer. Please try again in a minute."
OWN_DAY_SPENT = "You've used today's allowance. It renews at midnight UTC; /memory still works."
DAY_SPENT = "I've used today's allowance. It renews at midnight UTC; /memory still works."


@dataclass(frozen=True)
class Refusal:
    reason: str
    is_repeated: bool  # the person has been told

    @property
    def notice(self) -> str:
        return "" if self.is_repeated else self.reason


class RateLimits:
    def __init__(self, db: Database, policy: Policy) -> None:
        self._db, self._policy = db, policy
        self._limits_tokens = bool(policy.tokens_per_day or policy.total_tokens_per_day)

    async def admit(
        self, account: Account, thread: ThreadRef, asked_at: datetime
    ) -> Refusal | None:
        """Count a message, unless it is over a limit. A late one counts in its own minute."""
        most = self._policy.messages_per_minute
        if thread.platform is Platform.LOCAL or not (most or self._limits_tokens):
            return None
        async with self._db.transaction() as conn:
            recent, noticed = await access.lock_allowance(conn, account.id)
            recent = [at for at in recent if asked_at - at < MINUTE]
            notice = await self._spent(conn, account.id)
            if most and sum(at - asked_at < MINUTE for at in recent) >= most:
                notice = notice or TOO_FAST
            counted = recent if notice else [*recent, asked_at]
            await access.set_allowance(conn, account.id, counted, noticed=bool(notice))
        return Refusal(notice, noticed) if notice else None

    async def may_spend(self, account_id: AccountId) -> bool:
        """Say whether a background call may be made for someone today.

        A space's talk has one person's allowance, and leaves half of the total for answers.
        """
        if not self._limits_tokens:
            return True
        async with self._db.connection() as conn:
            ref = (await accounts.get(conn, account_id)).ref
            share = TALK_SHARE if ref.user == TALK_KEY else 1
            return ref.platform is Platform.LOCAL or not await self._spent(conn, account_id, share)

    async def _spent(self, conn: Connection, account_id: AccountId, share: float = 1) -> str:
        own, total = await token_use.today(conn, account_id)
        if self._policy.tokens_per_day and own >= self._policy.tokens_per_day:
            return OWN_DAY_SPENT
        if self._policy.total_tokens_per_day and total >= share * self._policy.total_tokens_per_day:
            return DAY_SPENT
        return ""
