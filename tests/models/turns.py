"""Real turns at little cost: `rapport chat`'s conversation, inside the test's process."""

import io
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from rich.console import Console

from rapport_bots.terminal.chat import TerminalChat
from rapport_bots.terminal.client import TerminalClient
from rapport_memory.refs import Platform
from rapport_service import wiring
from rapport_service.shutdown import catching_ctrl_c
from tests.embedder import default_embedder
from tests.running import settings_from


@asynccontextmanager
async def chatting(env, world):
    """Give a function that sends a line and returns all that is shown for it. No retry waits."""
    configure, screen = wiring.assistant_config, io.StringIO()

    async def write(line):
        before = screen.tell()
        await conversation.handle(line)
        return screen.getvalue()[before:].removesuffix("\n")

    with (
        patch("rapport_service.models.LocalEmbedder", lambda *_: default_embedder()),
        patch.object(wiring, "assistant_config", lambda *a: replace(configure(*a), backoff=[0, 0])),
    ):
        async with wiring.open_core(settings_from(env)) as core:
            client = TerminalClient(Console(file=screen, force_terminal=False), Path())
            bots, ana = (
                wiring.build_bots(core, {Platform.LOCAL: client}),
                await world.audience("ana"),
            )
            conversation = TerminalChat(
                core.memory, bots, client, core.chat.ready, ana, "", on_ctrl_c=catching_ctrl_c
            )
            yield write
