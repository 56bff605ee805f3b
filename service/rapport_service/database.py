"""Which database, and under which key: the operator's, or the embedded one."""

from contextlib import AbstractAsyncContextManager, nullcontext

from rapport_service.embedded.home import generated_key
from rapport_service.embedded.postgres import embedded_postgres
from rapport_service.settings import Settings


def secret_key(settings: Settings) -> str:
    """Return the configured key, or the home's generated one.

    Call this before the embedded database first starts: no key is generated once data exists.
    """
    return settings.secret_key or generated_key(settings.home)


def database_url(settings: Settings) -> AbstractAsyncContextManager[str]:
    """Yield `DATABASE_URL`, or run the embedded database for the block and yield its URL."""
    if settings.database_url:
        return nullcontext(settings.database_url)
    return embedded_postgres(settings.home)
