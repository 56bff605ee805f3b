"""`link` and `unlink`: join a person's accounts on two platforms."""

import secrets
from datetime import timedelta

from rapport_bots.commands.phrases import account_in_words
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Card, CommandSpec
from rapport_memory.db import accounts, links
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError

ALPHABET = "ABCDEFGHJKMNPQRSTVWXYZ23456789"  # without those that look alike
CODE_MINUTES = 10
TRIES_AN_HOUR = 5
ALREADY_LINKED = "One of the accounts is linked already. Type /memory unlink there first."


class LinkCommands:
    def __init__(self, db: Database) -> None:
        self._db = db

    def subcommands(self) -> list[Subcommand]:
        link = CommandSpec(
            "link", "Join your Slack and Discord accounts: get a code, or enter one", "code"
        )
        unlink = CommandSpec("unlink", "Separate your linked accounts")
        return [Subcommand(link, self._link), Subcommand(unlink, self._unlink)]

    async def _link(self, request: Invocation) -> Card:
        if request.account.linked_id is not None:
            raise RapportError(ALREADY_LINKED)
        async with self._db.connection() as conn:  # so that the other side can name this account
            await accounts.ensure(conn, request.caller.account, request.caller.name)
        return await (self._redeem if request.argument else self._offer)(request)

    async def _offer(self, request: Invocation) -> Card:
        code = "".join(secrets.choice(ALPHABET) for _ in range(10))
        async with self._db.connection() as conn:
            await links.store_code(conn, request.account.id, code, timedelta(minutes=CODE_MINUTES))
        return Card(
            f"On the other platform, type: /memory link {code[:5]}-{code[5:]}",
            footer=f"It works once, within {CODE_MINUTES} minutes. Show it to nobody: whoever"
            " enters it can read and erase what you have told me.",
        )

    async def _redeem(self, request: Invocation) -> Card:
        account = request.account
        async with self._db.connection() as conn:
            if await links.count_try(conn, account.id, timedelta(hours=1)) > TRIES_AN_HOUR:
                raise RapportError("That was too many tries. Wait an hour, then get a new code.")
            code = "".join(filter(str.isalnum, request.argument.upper()))
            if (owner := await links.redeem(conn, code)) is None:
                raise RapportError("That code is wrong, used or expired. /memory link makes one.")
            other = await accounts.get(conn, owner)
        if other.ref.platform is account.ref.platform:
            raise RapportError("That code is from this platform. Enter a new one on the other.")
        async with self._db.fenced() as conn:
            if not await links.link(conn, account.id, other.id):
                raise RapportError(ALREADY_LINKED)
        return Card(
            f"Linked with the {account_in_words(other)}. Each DM now recalls the other.",
            footer="If that account is not yours, type /memory unlink now.",
        )

    async def _unlink(self, request: Invocation) -> Card:
        async with self._db.erasing() as conn:
            if not await links.unlink(conn, request.account.id):
                return Card("This account is not linked to another.")
        return Card("Unlinked. Each account keeps what was said under it.")
