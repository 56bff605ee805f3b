"""Connect to each MCP server, and list its tools. None is called."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack
from fnmatch import filter as matching

from rapport_bots.commands.phrases import pluralize
from rapport_bots.mcp.catalog import Catalog, ServerTool
from rapport_bots.platform.findings import Finding
from rapport_service.checks.models import unmetered_models
from rapport_service.mcp_servers import mcp_catalog
from rapport_service.settings import Settings
from rapport_service.wiring import assistant_config

SUBJECT = "MCP"


async def check_mcp(settings: Settings) -> AsyncIterator[Finding]:
    async with unmetered_models(settings) as (chat, _), AsyncExitStack() as stack:
        catalog = mcp_catalog(settings, chat, assistant_config(settings, chat), stack)
        assert catalog
        await asyncio.gather(*(server.started() for server in catalog.servers))
        findings = [*_servers(catalog), *_warnings(settings, catalog, chat.takes_tools)]
    for finding in findings:
        yield finding


def _servers(catalog: Catalog) -> Iterator[Finding]:
    if not catalog.servers:
        yield Finding(SUBJECT, "RAPPORT_MCP_FILE has no server that is enabled.", warning=True)
    for server in catalog.servers:
        if server.fault:
            yield Finding(SUBJECT, f"{server.name} is not available: {server.fault}.", fault=True)
            continue
        tools = catalog.tools_of(server)
        yield Finding(SUBJECT, f"{server.name} has {pluralize(len(tools), 'tool')}.")
        yield from (Finding(SUBJECT, f"  {tool.name}: {_rule(tool)}") for tool in tools)


def _rule(tool: ServerTool) -> str:
    if tool.needs_approval:
        return "needs approval"
    return "read-only" if tool.listed.is_read_only else "trusted"


def _warnings(settings: Settings, catalog: Catalog, takes_tools: bool) -> Iterator[Finding]:
    selection, texts = catalog.select(), []
    names = [tool.name for server in catalog.servers for tool in catalog.tools_of(server)]
    if unknown := sorted(each for each in settings.mcp_trusted_tools if not matching(names, each)):
        texts.append(f"RAPPORT_MCP_TRUSTED_TOOLS names no tool above with {', '.join(unknown)}.")
    remedy = 'Raise RAPPORT_PROMPT_TOKENS, or list those that you do not need in "disabledTools".'
    if not takes_tools:
        texts.append("This model is offered no tools. Choose another RAPPORT_MODEL.")
    elif left_out := ", ".join(tool.name for tool in selection.left_out):
        texts.append(f"A request has no room for {left_out}. {remedy}")
    elif selection.is_shortened:
        texts.append(f"Descriptions are shortened, so that all tools fit in a prompt. {remedy}")
    is_limited = settings.allow_spaces or settings.allow_channels or settings.allow_people
    if settings.discord_token and not (is_limited or settings.allow_roles):
        texts.append(
            "Whoever can add the bot to a Discord server can use these tools there. Set "
            "RAPPORT_ALLOW_SPACES to your own servers."
        )
    return (Finding(SUBJECT, text, warning=True) for text in texts)
