"""Build the product from its settings. The packages below do not read the environment."""

import json
import pkgutil
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from rapport_bots.access.limits import RateLimits
from rapport_bots.access.policy import AccessList, Policy
from rapport_bots.assembly import Bots
from rapport_bots.platform.client import PlatformClient
from rapport_graph.assistant import TURN_SECONDS, Assistant, AssistantConfig
from rapport_graph.instructions import DEFAULT_PERSONA
from rapport_memory.assembly import Memory
from rapport_memory.db.startup import open_database
from rapport_memory.errors import RapportError
from rapport_memory.metrics import Metrics
from rapport_memory.models.chat import FEWEST_PROMPT_TOKENS, ChatModel
from rapport_memory.models.embedding_cache import CachedEmbedder
from rapport_memory.models.meter import TokenMeter
from rapport_memory.refs import Platform
from rapport_memory.text import count_tokens
from rapport_service.database import database_url, secret_key
from rapport_service.mcp_servers import mcp_catalog
from rapport_service.models import chat_models, embedder_of, transcriber_of
from rapport_service.queue import Queue, open_queue
from rapport_service.settings import Settings


@dataclass(frozen=True)
class Core:
    """The memory, job queue and models: what a command has even if it talks to no platform."""

    settings: Settings
    memory: Memory
    queue: Queue
    chat: ChatModel
    background_chat: ChatModel
    stack: AsyncExitStack  # closed before the database is


@asynccontextmanager
async def open_core(settings: Settings, *, may_try_out: bool = False) -> AsyncIterator[Core]:
    """Open and migrate the database, and assemble what rests on it.

    With `may_try_out`, the try-out model stands in where no model is configured.
    """
    async with AsyncExitStack() as stack:
        key = secret_key(settings)
        url = await stack.enter_async_context(database_url(settings))
        db = await stack.enter_async_context(open_database(url, key, settings.pool_size))
        queue = await stack.enter_async_context(open_queue(db))
        metrics = Metrics()
        meter = TokenMeter(db, metrics)
        chat, background = chat_models(settings, meter, stack, may_try_out=may_try_out)
        memory = Memory.assemble(
            db,
            queue,
            metrics,
            CachedEmbedder(embedder_of(settings)),
            background,
            half_life_days=settings.half_life_days,
            zone=settings.time_zone,
            may_spend=RateLimits(db, build_policy(settings)).may_spend,
            verbatim=settings.verbatim_facts,
        )
        yield Core(settings, memory, queue, chat, background, stack)


def build_bots(core: Core, clients: Mapping[Platform, PlatformClient]) -> Bots:
    """Assemble the assistant, inbox, commands and turn runner, to talk through `clients`."""
    settings = core.settings
    config = assistant_config(settings, core.chat)
    assistant = Assistant(core.memory, core.chat, core.background_chat, config)
    core.stack.push_async_callback(assistant.summarizer.close)
    transcriber = transcriber_of(settings, TokenMeter(core.memory.db, core.memory.metrics))
    catalog = mcp_catalog(settings, core.chat, config, core.stack)
    policy = build_policy(settings)
    return Bots.assemble(core.memory, assistant, clients, policy, transcriber, catalog)


def build_policy(settings: Settings) -> Policy:
    return Policy(
        allowed=AccessList(
            settings.allow_spaces,
            settings.allow_channels,
            settings.allow_roles,
            settings.allow_people,
        ),
        blocked=AccessList(
            settings.block_spaces,
            settings.block_channels,
            settings.block_roles,
            settings.block_people,
        ),
        direct_messages=settings.direct_messages,
        in_line=settings.in_line_channels,
        without_mention=settings.no_mention_channels,
        own_words_only=settings.own_words_channels,
        team_memory=settings.team_memory,
        disabled_commands=settings.disabled_commands,
        linking=settings.linking,
        messages_per_minute=settings.messages_per_minute,
        tokens_per_day=settings.tokens_per_day,
        total_tokens_per_day=settings.total_tokens_per_day,
        zone=settings.time_zone,
        retention_days=settings.retention_days,
        images=settings.images,
        tools_for_everyone=settings.mcp_for_everyone,
        feedback=settings.feedback,
        learned_reaction=settings.learned_reaction,
    )


def assistant_config(settings: Settings, chat: ChatModel) -> AssistantConfig:
    """Load the persona and the operator's tools. Refuse them if they take half of each prompt."""
    persona, tools = _persona(settings), [_load_tool(name) for name in sorted(settings.tools)]
    schemas = json.dumps([*map(convert_to_openai_tool, tools)]) if chat.takes_tools else ""
    needed = 2 * count_tokens(persona + schemas)
    # The first test spares most commands the seconds that it takes to look up the model.
    if needed > FEWEST_PROMPT_TOKENS and needed > chat.prompt_tokens:
        raise RapportError(
            f"The persona and RAPPORT_TOOLS take {needed // 2} tokens of each prompt, and would "
            "crowd out questions and memories. Shorten them, or set "
            f"RAPPORT_PROMPT_TOKENS={needed} or more."
        )
    turn_seconds = settings.turn_timeout or max(TURN_SECONDS, 5 * chat.config.timeout)
    return AssistantConfig(persona, tools, settings.tool_timeout, turn_seconds)


def _persona(settings: Settings) -> str:
    if settings.persona_file is None:
        return settings.persona or DEFAULT_PERSONA
    try:
        persona = settings.persona_file.expanduser().read_text("utf-8-sig").strip()
    except OSError as error:
        raise RapportError(f"Cannot read RAPPORT_PERSONA_FILE: {error.strerror}.") from None
    except UnicodeDecodeError:
        persona = ""
    if not persona or "\0" in persona:
        raise RapportError("RAPPORT_PERSONA_FILE holds no UTF-8 text. Save it as UTF-8.")
    return persona


def _load_tool(name: str) -> BaseTool:
    try:
        tool = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the operator's own code
        raise RapportError(
            f"Cannot import {name}, from RAPPORT_TOOLS ({type(error).__name__}). Write "
            "MODULE:NAME, and install the module or put its folder on PYTHONPATH."
        ) from None
    if not isinstance(tool, BaseTool):
        raise RapportError(f"{name}, from RAPPORT_TOOLS, is no tool. Decorate it with @tool.")
    return tool
