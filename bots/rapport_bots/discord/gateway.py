"""Keep a gateway connection, through discord.py, and pass on its events as they came.

discord.py heartbeats, resumes, and keeps each server's channels and roles. Its parsed events
skip what is not in its cache, so the raw ones are used.
"""

import asyncio
import json
import logging
import random
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from rapport_bots.discord import replay
from rapport_bots.discord.config import INTENT_OFF, WRONG_TOKEN, DiscordConfig
from rapport_bots.discord.rest import ErrorCode, Json, RestClient
from rapport_bots.platform.errors import PlatformError
from rapport_memory.errors import RapportError

log = logging.getLogger(__name__)

Handler = Callable[[discord.Client, str, Json], None]

SILENCE_SECONDS = 60.0  # without even a heartbeat's answer, the socket counts as dead
FIRST_DELAY, LONGEST_DELAY = 5.0, 300.0  # Discord takes one IDENTIFY in five seconds
STEADY_SECONDS = 600
LOADING_SECONDS = 60  # a server that has not arrived by then is in an outage
_SETUP_FAULTS = {
    4004: WRONG_TOKEN,
    4011: "The Discord bot is in too many servers for one connection. Keep it under 2,500.",
    4014: INTENT_OFF,
}


def identify_delay(limit: Json) -> float:
    """Once half of the day's IDENTIFYs are gone, spread the rest over what is left of it.

    Discord resets the token when they run out. It keeps the count, so this also slows a process
    that is restarted in a loop.
    """
    if limit["remaining"] > limit["total"] / 2:
        return 0
    return float(limit["reset_after"] / 1000 / max(limit["remaining"], 1))


class Gateway:
    """Calls `handler` with discord.py's cache, and each event's name and raw payload."""

    def __init__(self, config: DiscordConfig, rest: RestClient, handler: Handler) -> None:
        self._config = config
        self._rest = rest
        self._handler = handler
        self._session: _Session | None = None

    @property
    def connected(self) -> bool:
        return self._session is not None and self._session.live

    @property
    def bookmark(self) -> str:
        """What another process needs to resume this session."""
        return json.dumps(self._session.resume) if self._session and self._session.resume else ""

    async def cache(self) -> discord.Client:
        """Return discord.py's cache, once a live session keeps it current."""
        while not (self._session and self._session.live):  # noqa: ASYNC110 - sessions come and go
            await asyncio.sleep(0.1)
        return self._session

    async def loaded_cache(self) -> discord.Client:
        """Return the cache once the servers have arrived, which they do one by one."""
        cache = await self.cache()
        with suppress(TimeoutError):
            async with asyncio.timeout(LOADING_SECONDS):
                while any(guild.unavailable for guild in cache.guilds):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
        return cache

    async def direct_channels_after(self, bookmark: str) -> list[str]:
        """List the DMs with messages since an earlier session's bookmark, if Discord still can."""
        resume = json.loads(bookmark or "{}")
        if not resume or (
            self._session and resume["session_id"] == self._session.resume.get("session_id")
        ):
            return []
        url = resume.pop("url")
        resume["token"] = self._config.bot_token()
        return await replay.direct_channels(
            self._rest.session, self._config.gateway_url or url, resume
        )

    async def run(self) -> None:
        """Open one session after another until cancelled, or the setup proves wrong."""
        # Below this level discord.py logs whole payloads, with text and tokens.
        logging.getLogger("discord").setLevel(logging.WARNING)
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        delay = FIRST_DELAY
        while True:
            began = time.monotonic()
            cause = "an invalid session"
            try:
                await self._hold_session()
            except Exception as error:
                if fault := _setup_fault(error):
                    raise RapportError(fault) from None
                cause = type(error).__name__
            if time.monotonic() - began > STEADY_SECONDS:
                delay = FIRST_DELAY
            log.warning("Lost Discord's gateway to %s; trying again in %.0f s", cause, delay)
            await asyncio.sleep(delay * random.uniform(1, 1.2))
            delay = min(2 * delay, LONGEST_DELAY)

    async def _hold_session(self) -> None:
        """Identify once, and return when Discord will no longer resume that session."""
        gateway = await self._rest.get("/gateway/bot")
        if wait := identify_delay(gateway["session_start_limit"]):
            log.warning("Few of today's Discord connections are left; waiting %.0f s", wait)
            await asyncio.sleep(wait)
        # discord.py offers no other way to set its endpoints.
        Route.BASE = self._config.api
        DiscordWebSocket.DEFAULT_GATEWAY = URL(self._config.gateway_url or gateway["url"])
        # Left alone it reads with orjson, which refuses a message with half a surrogate pair.
        discord.utils._from_json = json.loads  # type: ignore[assignment]
        async with _Session(self._config, self._handler) as session:
            self._session = session
            try:
                async with session.lifetime:
                    await session.start(self._config.bot_token())
            except TimeoutError:
                if not session.lifetime.expired():
                    raise
            finally:
                self._session = None


class _Session(discord.Client):
    def __init__(self, config: DiscordConfig, handler: Handler) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=config.reads_content)
        super().__init__(
            intents=intents,
            max_messages=None,
            enable_debug_events=True,  # for the raw events
            heartbeat_timeout=SILENCE_SECONDS,
        )
        parsers = self._connection.parsers
        for event in ("MESSAGE_CREATE", "MESSAGE_UPDATE", "INTERACTION_CREATE"):
            parsers[event] = partial(_parse_if_possible, parsers[event])
        self._handler = handler
        self.live = False
        self.resume: Json = {}
        self.lifetime = asyncio.timeout(None)

    async def on_socket_raw_receive(self, text: str) -> None:
        frame = json.loads(text)
        if frame["op"] == DiscordWebSocket.INVALIDATE_SESSION and not frame["d"]:
            self.lifetime.reschedule(0)  # left alone, discord.py would identify with no back-off
        elif frame["op"] == DiscordWebSocket.DISPATCH:
            if frame["t"] in ("READY", "RESUMED") and not self.live:
                self.live = True
                log.info("Connected to Discord")
            if frame["t"] == "READY":
                ready = frame["d"]
                self.resume = {
                    "url": ready["resume_gateway_url"],
                    "session_id": ready["session_id"],
                }
            self.resume["seq"] = frame["s"]
            self._handler(self, frame["t"], frame["d"] or {})

    async def close(self) -> None:
        if self.ws is not None and self.ws.open:
            await self.ws.close(code=replay.STAY_RESUMABLE)
        await super().close()

    async def on_disconnect(self) -> None:
        self.live = False

    async def on_error(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        log.error("Could not read a Discord event: %s", type(sys.exception()).__name__)


def _parse_if_possible(parse: Callable[[Json], None], data: Json) -> None:
    """Keep a message that discord.py cannot parse from ending the session. It is read raw."""
    with suppress(Exception):
        parse(data)


def _setup_fault(error: Exception) -> str | None:
    match error:
        case RapportError():
            return str(error)
        case discord.LoginFailure():
            return WRONG_TOKEN
        case PlatformError() if str(error) == ErrorCode.UNAUTHORIZED:
            return WRONG_TOKEN
        case discord.PrivilegedIntentsRequired():
            return INTENT_OFF
        case discord.ConnectionClosed():
            return _SETUP_FAULTS.get(error.code)
    return None
