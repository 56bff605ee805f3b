"""HTTP on `PORT`: health, readiness, metrics and the listeners' own routes."""

import asyncio
import errno
import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest

from rapport_memory.db import counters, learning_queue
from rapport_memory.db.database import Database, DatabaseDown
from rapport_memory.errors import RapportError
from rapport_service.server import Server

DATABASE_SECONDS = 2
GRACE_SECONDS = 1


@asynccontextmanager
async def serving_http(server: Server) -> AsyncIterator[None]:
    """Listen on `PORT`, if it is set."""
    settings = server.core.settings
    if settings.port is None:
        yield
        return
    runner = web.AppRunner(_app(server), access_log=None, shutdown_timeout=GRACE_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except (OSError, UnicodeError) as error:
            raise RapportError(_why_not(settings.port, error)) from None
        yield
    finally:
        await runner.cleanup()


def _app(server: Server) -> web.Application:
    memory, token = server.core.memory, server.core.settings.metrics_token

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(request: web.Request) -> web.Response:
        parts = {"database": await _is_up(memory.db)}
        parts |= {str(name): listener.connected for name, listener in server.listeners.items()}
        return web.json_response(parts, status=200 if all(parts.values()) else 503)

    async def metrics(request: web.Request) -> web.Response:
        # Loopback earns no trust: behind a reverse proxy, every request comes from there.
        if not token:
            raise web.HTTPNotFound(text="Set RAPPORT_METRICS_TOKEN to turn metrics on.\n")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if not (
            scheme.lower() == "bearer" and given.isascii() and hmac.compare_digest(given, token)
        ):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        registries = (memory.metrics.registry, await _queue_gauges(memory.db))
        body = b"".join(map(generate_latest, registries))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", metrics)]
    )
    for listener in server.listeners.values():
        app.add_routes(listener.routes())
    return app


async def _is_up(db: Database) -> bool:
    with suppress(DatabaseDown, TimeoutError):
        async with asyncio.timeout(DATABASE_SECONDS), db.connection() as conn:
            return await counters.is_up(conn)
    return False


async def _queue_gauges(db: Database) -> CollectorRegistry:
    """Read the queue from its tables. In an outage its gauges are absent, and not zero."""
    registry = CollectorRegistry()

    def gauge(name: str, about: str, *labels: str) -> Gauge:
        return Gauge(name, about, labels, namespace="rapport", registry=registry)

    is_up = gauge("database_up", "Whether the database answered this scrape, and takes writes")
    with suppress(DatabaseDown, TimeoutError):
        async with asyncio.timeout(DATABASE_SECONDS), db.connection() as conn:
            await counters.is_up(conn)
            backlogs = await counters.backlogs(conn)
            failed = await learning_queue.count_failed(conn)
        is_up.set(1)
        gauge("jobs_failed", "Messages on which learning gave up").set(failed)
        depth = gauge("queue_depth", "Work that is due", "kind")
        age = gauge("queue_age_seconds", "How long the oldest work has been due", "kind")
        for backlog in backlogs:
            depth.labels(backlog.kind).set(backlog.depth)
            age.labels(backlog.kind).set(backlog.age)
    return registry


def _why_not(port: int, error: Exception) -> str:
    match getattr(error, "errno", None):
        case errno.EADDRINUSE:
            return f"Port {port} is in use. Stop what holds it, or set PORT to another."
        case errno.EACCES:
            return f"This user may not listen on port {port}. Set PORT to 1024 or more."
    return "Cannot listen on RAPPORT_HOST. Set it to an address of this machine, such as 0.0.0.0."
