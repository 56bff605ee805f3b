"""Commands that look after the database."""

from memory.db.opening import open_database
from service.database import database_url, secret_key
from service.settings import load_settings


async def migrate() -> None:
    settings = load_settings()
    key = secret_key(settings)
    async with database_url(settings) as url, open_database(url, key):
        print("The database is up to date.")
