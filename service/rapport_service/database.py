"""Which database, and under which key: the operator's, or the embedded one."""

from contextlib import AbstractAsyncContextManager, nullcontext

from rapport_service.embedded.home import generated_key
from rapport_service.embedded.postgres import embedded_postgres
from rapport_service.settings import Settings


def secret_key(settings: Settings) -> str:
    """Call this before the embedded database first starts."""
    return settings.secret_key or generated_key(settings.home)


def database_url(settings: Settings) -> AbstractAsyncContextManager[str]:
    if settings.database_url:
        return nullcontext(settings.database_url)
    return embedded_postgres(settings.home)
