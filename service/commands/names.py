"""The person and the room that `--user` and `--room` name."""

from memory.audience import Audience
from memory.db import accounts
from memory.db.database import Database
from memory.errors import RapportError
from memory.local import local_room
from memory.records import Account
from memory.refs import AccountRef


async def audience_of(db: Database, user: AccountRef, room: str) -> Audience:
    async with db.connection() as conn:
        account = await accounts.ensure(conn, user)
        return Audience(account, await local_room(conn, account, room))


async def known_account(db: Database, user: AccountRef) -> Account:
    async with db.connection() as conn:
        if account := await accounts.find(conn, user):
            return account
    raise RapportError("Nothing is stored under that user. Check --user: names are exact.")
