"""Which database, and under which key: the operator's, or the embedded one."""

from contextlib import AbstractAsyncContextManager, nullcontext

from service.embedded.home import generated_key
from service.embedded.postgres import embedded_postgres
from service.settings import Settings


def secret_key(settings: Settings) -> str:
    """Call this before the embedded database first starts."""
    return settings.secret_key or generated_key(settings.home)


def database_url(settings: Settings) -> AbstractAsyncContextManager[str]:
    if settings.database_url:
        return nullcontext(settings.database_url)
    return embedded_postgres(settings.home)
