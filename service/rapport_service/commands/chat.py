"""`rapport chat`: a conversation in the terminal, typed or piped in."""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import NestedCompleter, PathCompleter
from rich.console import Console
from rich.text import Text

from rapport_bots.assembly import Bots
from rapport_bots.terminal.chat import RATINGS, TerminalChat
from rapport_bots.terminal.client import TerminalClient
from rapport_memory.local import kind_of
from rapport_memory.models.errors import ModelError
from rapport_memory.refs import AccountRef, Platform, RoomKind
from rapport_memory.text import clean
from rapport_service.commands.input import input_lines
from rapport_service.commands.user_options import audience_of
from rapport_service.settings import load_settings
from rapport_service.shutdown import catching_ctrl_c
from rapport_service.wiring import build_bots, build_policy, open_core

BANNER = (
    "I remember what you tell me: /memory show lists it. {} /attach PATH adds a file, and /good "
    "or /bad rates an answer. Ctrl-C stops one, and Ctrl-D leaves."
)
IN_PRIVATE = "What you say here stays out of shared rooms until you share it."
IN_A_ROOM = "What you say here can answer anyone in this room."
IN_THE_OPEN = "What you say here can answer your colleagues, in other rooms too."


async def chat(user: str, room: str, thread: str | None, attach: Sequence[str] = ()) -> None:
    settings, person = load_settings(), AccountRef.parse(user)
    kind_of(room)  # a mistake in it is named before anything starts
    client = TerminalClient(Console(), Path.cwd())
    files = list(map(client.offer, attach))
    async with open_core(settings, may_try_out=True) as core:
        bots = build_bots(core, dict.fromkeys(Platform, client))
        audience = await audience_of(core.memory.db, person, room)
        key = clean(thread) if thread else uuid4().hex
        conversation = TerminalChat(
            core.memory, bots, client, core.chat.ready, audience, key, files
        )
        await conversation.show_reminders()
        if not sys.stdin.isatty():
            async for line in input_lines():
                await conversation.handle(line)
            if thread:  # a later chat can go on with it
                await bots.assistant.summarizer.wait()
            return
        await core.chat.ready()
        is_open = audience.kind is RoomKind.OPEN
        gives = is_open and build_policy(settings).team.includes(conversation.thread)
        reach = IN_THE_OPEN if gives else IN_PRIVATE if audience.is_direct else IN_A_ROOM
        conversation = replace(conversation, on_ctrl_c=catching_ctrl_c)
        Console(stderr=True).print(Text(BANNER.format(reach), "dim"))
        async for line in _typed_lines(bots):
            try:
                await conversation.handle(line)
            except ModelError as error:
                print(error, file=sys.stderr)


async def _typed_lines(bots: Bots) -> AsyncIterator[str]:
    """Prompt for lines, with a history that is never written down."""
    words = {f"/{each.name}": {usage.name for usage in each.usages} for each in bots.handlers}
    completer = NestedCompleter.from_nested_dict(
        {
            **words,
            **{f"/{word}": None for word in ("say", *RATINGS)},
            "/attach": PathCompleter(expanduser=True),
        }
    )
    session: PromptSession[str] = PromptSession(
        "> ", completer=completer, complete_while_typing=False
    )
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            yield await session.prompt_async(handle_sigint=False)
