"""`rapport doctor`: run every check of the setup, and print a line for each finding."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from rapport_bots.commands.phrases import pluralize
from rapport_bots.platform.findings import Finding
from rapport_bots.registry import PLATFORMS
from rapport_memory.db.database import DatabaseDown
from rapport_memory.errors import RapportError
from rapport_memory.models.errors import ModelError
from rapport_memory.refs import Platform
from rapport_service import platforms
from rapport_service.checks.database import check_database
from rapport_service.checks.environment import check_environment
from rapport_service.checks.mcp import check_mcp
from rapport_service.checks.models import check_embedder, check_models, unmetered_models
from rapport_service.settings import Settings, read_settings
from rapport_service.wiring import assistant_config

Check = Callable[[Settings], AsyncIterator[Finding]]


async def doctor() -> None:
    findings = await examine()
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        verdict = "FAULT" if finding.fault else "warning" if finding.warning else "ok"
        print(f"{verdict:<9}{finding.subject:<{width}}  {finding.detail}", flush=True)
    if faults := sum(finding.fault for finding in findings):
        raise RapportError(f"Found {pluralize(faults, 'fault')}. Each line above names its fix.")
    print("Found no fault.")


async def examine() -> list[Finding]:
    """Run every check, except those that rest on a malformed setting."""
    settings, faults = read_settings()
    # A malformed address has fallen back to its default, and a key must not be sent there.
    # So each check comes with a pattern for the variables that it rests on.
    checks: list[tuple[str, Check, str]] = [
        ("Settings", _check_assistant, "RAPPORT_(PERSONA_FILE|TOOLS|PROMPT_TOKENS)"),
        ("Database", check_database, "DATABASE_URL|RAPPORT_HOME"),
        ("Model", check_models, "OPENAI_|ANTHROPIC_|GOOGLE_|RAPPORT_.*MODEL_OPTIONS"),
        ("Embedder", check_embedder, "RAPPORT_EMBEDDER"),
        *[("MCP", check_mcp, "RAPPORT_(MCP_|TOOL|PROMPT_TOKENS)")] * bool(settings.mcp_file),
        *(
            (platform.capitalize(), partial(_check_platform, platform), f"{platform.upper()}_")
            for platform in PLATFORMS
        ),
    ]

    async def run(subject: str, check: Check, needs: str) -> list[Finding]:
        if malformed := [name for name in faults if name == ".env" or re.match(needs, name)]:
            return [Finding(subject, f"Not checked until {malformed[0]} is mended.", warning=True)]
        return await _collect(subject, check(settings))

    findings = [Finding("Settings", fault, fault=True) for fault in faults.values()]
    findings += check_environment(settings)
    # SDKs are imported first and alone: meanwhile, other checks would time out.
    adapters = platforms.configured(settings)
    if settings.mcp_file:
        import_module("rapport_bots.mcp.connection")
    if settings.has_model:
        async with unmetered_models(settings) as (chat, _):
            with suppress(ModelError):  # the model's own check reports it
                await chat.ready()
    for found in await asyncio.gather(*(run(*check) for check in checks)):
        findings += found
    if not (faults or adapters):
        findings.append(Finding("Platforms", platforms.NO_PLATFORM, warning=True))
    return findings


async def _collect(subject: str, check: AsyncIterator[Finding]) -> list[Finding]:
    """Keep what a check found before it failed, and let no failure hide the other checks."""
    findings = []
    try:
        async for finding in check:
            findings.append(finding)
        return findings
    except RapportError as error:
        cause = str(error)
    except DatabaseDown:
        cause = "The connection was lost. Check that PostgreSQL is running."
    except Exception as error:  # its message could hold a secret
        cause = f"The check failed with {type(error).__name__}. Check this part's address."
    return [*findings, Finding(subject, cause, fault=True)]


async def _check_assistant(settings: Settings) -> AsyncIterator[Finding]:
    async with unmetered_models(settings) as (chat, _):
        tools = pluralize(len(assistant_config(settings, chat).tools), "tool")
    yield Finding("Settings", f"The persona and {tools} of your own are loaded.")


async def _check_platform(platform: Platform, settings: Settings) -> AsyncIterator[Finding]:
    if platform in platforms.configured(settings):
        for finding in await platforms.check(settings, platform):
            yield finding
