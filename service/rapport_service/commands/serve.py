"""`rapport serve`. A mistake in the setup ends it at once; an outage is only logged."""

import asyncio
import logging
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from itertools import chain

from rapport_bots.platform.findings import Finding
from rapport_bots.turns.runner import current_turn
from rapport_memory.db.database import DatabaseDown
from rapport_memory.errors import RapportError
from rapport_memory.models.chat import ChatModel
from rapport_memory.models.errors import ModelError, ModelUnavailable, ModelUnreachable
from rapport_memory.refs import Platform
from rapport_service import platforms
from rapport_service.checks.environment import check_environment
from rapport_service.checks.models import PROBE, deprecation
from rapport_service.logs import counting_errors, log_for_service
from rapport_service.server import open_server, parts_to_run
from rapport_service.settings import Settings, load_settings
from rapport_service.web import serving_http
from rapport_service.wiring import Core

log = logging.getLogger(__name__)

CHECK_SECONDS = 10
WARMING_SECONDS = 30  # a first download may take longer, and goes on behind the first turns


async def serve(named: set[str]) -> None:
    settings = load_settings()
    parts = parts_to_run(settings, named)
    warnings = check_environment(settings)
    warnings += await _stop_at_faults(
        _check_platform(settings, platform, listens=platform in parts)
        for platform in platforms.configured(settings)
        if platform in parts or "worker" in parts
    )
    async with open_server(settings, parts) as server, serving_http(server):
        if "worker" in parts:
            warnings += await _check_models(server.core)
        log_for_service(settings.log_level, current_turn.get)
        for warning in warnings:
            log.warning("%s: %s", warning.subject, warning.detail)
        if "worker" in parts:
            await _warm_embedder(server.core)
        log.info("Serving: %s.", ", ".join(sorted(parts)))
        with counting_errors(server.core.memory.metrics):
            await server.run()


async def _stop_at_faults(checks: Iterable[Awaitable[list[Finding]]]) -> list[Finding]:
    """Run checks side by side. Raise their faults as one line, or return their warnings."""
    findings = list(dict.fromkeys(chain.from_iterable(await asyncio.gather(*checks))))
    if faults := [
        finding.detail for finding in findings if finding.fault and not finding.transient
    ]:
        raise RapportError(" ".join(faults))
    return [finding for finding in findings if finding.warning or finding.transient]


async def _check_platform(
    settings: Settings, platform: Platform, *, listens: bool
) -> list[Finding]:
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            findings = await platforms.check(settings, platform, listens=listens)
    except TimeoutError:
        return [_too_slow(platform.capitalize())]
    return findings


async def _check_models(core: Core) -> list[Finding]:
    if not core.settings.has_model:  # the try-out model has just been started
        return []
    by_name = {chat.config.name: chat for chat in (core.background_chat, core.chat)}
    return await _stop_at_faults(map(_check_model, by_name.values()))


async def _check_model(chat: ChatModel) -> list[Finding]:
    await chat.ready()
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            await chat.complete(PROBE, "check", None)
    except TimeoutError:
        return [_too_slow("Model")]
    except DatabaseDown:
        pass  # the model answered, and only its tokens went uncounted
    except ModelError as error:
        passes = isinstance(error, ModelUnavailable) and not isinstance(error, ModelUnreachable)
        return [Finding("Model", str(error), fault=True, transient=passes)]
    return deprecation(chat)


async def _warm_embedder(core: Core) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(WARMING_SECONDS):
            await core.memory.recall.warm_up()


def _too_slow(subject: str) -> Finding:
    detail = f"It did not answer in {CHECK_SECONDS} s, so its setup is unchecked."
    return Finding(subject, detail, warning=True)
