"""The servers in RAPPORT_MCP_FILE, connected for as long as a command runs."""

import asyncio
import json
import os
from contextlib import AsyncExitStack

from langchain_core.utils.function_calling import convert_to_openai_tool

from rapport_bots.mcp.catalog import MOST_TOOLS, Allowance, Catalog
from rapport_bots.mcp.config import read_servers
from rapport_graph.assistant import AssistantConfig
from rapport_memory.models.chat import ChatModel
from rapport_memory.text import count_tokens
from rapport_service.settings import Settings

OWN_TOOLS, OWN_TOKENS = 16, 2_500  # kept free for Rapport's own tools


def mcp_catalog(
    settings: Settings, chat: ChatModel, config: AssistantConfig, stack: AsyncExitStack
) -> Catalog | None:
    """Read the file, if one is set. Its servers start when first needed, and end with `stack`."""
    if settings.mcp_file is None:
        return None
    configs = read_servers(settings.mcp_file.expanduser(), os.environ)
    from rapport_bots.mcp.connection import ServerConnection  # the SDK is slow to import

    servers = [ServerConnection(each, settings.tool_timeout) for each in configs]

    @stack.push_async_callback
    async def close() -> None:
        await asyncio.gather(*(server.close() for server in servers))

    operators = json.dumps([*map(convert_to_openai_tool, config.tools)])
    taken = OWN_TOKENS + count_tokens(config.persona + operators)

    def allowance() -> Allowance:
        """All tools together may take half of a prompt."""
        if not chat.takes_tools:
            return Allowance(0, 0)
        tools = MOST_TOOLS - OWN_TOOLS - len(config.tools)
        return Allowance(tools, chat.prompt_tokens // 2 - taken)

    return Catalog(servers, settings.mcp_trusted_tools, allowance)
