"""The person and the room that `--user` and `--room` name."""

from rapport_memory.db import accounts
from rapport_memory.db.database import Database
from rapport_memory.errors import RapportError
from rapport_memory.local import local_room
from rapport_memory.records import Account, Audience
from rapport_memory.refs import AccountRef


async def audience_of(db: Database, user: AccountRef, room: str) -> Audience:
    """Return the audience of a user speaking in a room, creating either if it is new."""
    async with db.connection() as conn:
        account = await accounts.ensure(conn, user)
        return Audience(account, await local_room(conn, account, room))


async def known_account(db: Database, user: AccountRef) -> Account:
    """Return a stored account, or raise `RapportError`."""
    async with db.connection() as conn:
        if account := await accounts.find(conn, user):
            return account
    raise RapportError("Nothing is stored under that user. Check --user: names are exact.")
