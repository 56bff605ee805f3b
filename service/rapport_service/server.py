"""The running service: any of the listeners, the worker and the clock, in one process."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from rapport_bots.assembly import Bots
from rapport_bots.concurrency import race
from rapport_bots.platform.client import Listener, PlatformClient
from rapport_bots.registry import PLATFORMS
from rapport_memory.db.database import DatabaseDown
from rapport_memory.db.pool import READ_ONLY, DatabaseReadOnly, Pool
from rapport_memory.db.startup import CannotConnect
from rapport_memory.errors import RapportError
from rapport_memory.refs import Platform
from rapport_service import platforms
from rapport_service.clock import run_clock
from rapport_service.models import NO_MODEL
from rapport_service.settings import TRYOUT, Settings
from rapport_service.wiring import Core, build_bots, open_core
from rapport_service.worker import Worker

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Server:
    """The opened service. `parts` names what it runs: platforms, "worker" and "clock"."""

    parts: set[str]
    core: Core
    bots: Bots
    clients: Mapping[Platform, PlatformClient]
    listeners: Mapping[Platform, Listener]

    async def run(self) -> None:
        """Serve until cancelled, or until one part finds a fault in the setup."""
        runners = [_listen(listener) for listener in self.listeners.values()]
        if "worker" in self.parts:
            runners.append(Worker(self.core, self.bots, list(self.clients)).run())
        if "worker" in self.parts and self.bots.catalog:
            self.bots.catalog.start()
        if "clock" in self.parts:
            runners.append(run_clock(self.core.memory.db, self.core.queue))
        await race(*runners, _log_refused_writes(self.core.memory.db.pool))


@asynccontextmanager
async def open_server(settings: Settings, named: Collection[str] = ()) -> AsyncIterator[Server]:
    """Prepare the named parts, or all that are configured."""
    parts = parts_to_run(settings, set(named))
    async with AsyncExitStack() as stack:
        core = await _open_core_when_ready(stack, settings)
        adapters = platforms.configured(settings)
        clients = {
            platform: await stack.enter_async_context(adapter.client())
            for platform, adapter in adapters.items()
        }
        bots = build_bots(core, clients)
        listeners = {
            platform: adapters[platform].listener(client, bots.inbox, bots.handlers)
            for platform, client in clients.items()
            if platform in parts
        }
        if "worker" in parts:
            await core.chat.ready()
        yield Server(parts, core, bots, clients, listeners)


async def _open_core_when_ready(stack: AsyncExitStack, settings: Settings) -> Core:
    """Wait out a failover that is under way. Any other failure to connect is a mistake."""
    is_failing_over = False
    while True:
        try:
            return await stack.enter_async_context(open_core(settings))
        except (CannotConnect, DatabaseReadOnly) as error:
            if not (is_failing_over or isinstance(error, DatabaseReadOnly) or error.is_passing):
                raise
            log.warning("Waiting to start. %s", error)
        except DatabaseDown:
            if not is_failing_over:
                raise
        is_failing_over = True
        await asyncio.sleep(RETRY_SECONDS)


async def _listen(listener: Listener) -> None:
    """Start a listener again if an outage of the database ends it, as it can while it signs in."""
    while True:
        try:
            return await listener.run()
        except DatabaseDown:
            log.warning("A listener is waiting for the database.")
            await asyncio.sleep(RETRY_SECONDS)


async def _log_refused_writes(pool: Pool) -> None:
    while await pool.reconnecting.wait():
        pool.reconnecting.clear()
        log.warning(READ_ONLY)


def parts_to_run(settings: Settings, named: set[str]) -> set[str]:
    """Return the named parts, or all that are configured. Raise if one lacks its settings."""
    configured = platforms.configured(settings)
    if not (named or configured):
        raise RapportError(platforms.NO_PLATFORM)
    for platform, spec in PLATFORMS.items():
        if platform in named and platform not in configured:
            raise RapportError(f"`serve {platform}` needs {spec.tokens[0]}. Set it.")
    parts = named or {*map(str, configured), "worker", "clock"}
    if "worker" in parts and not (settings.has_model or settings.model == TRYOUT):
        raise RapportError(NO_MODEL)
    return parts
