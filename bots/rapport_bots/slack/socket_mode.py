"""Keep a Socket Mode connection open, and acknowledge what Bolt has handled.

The SDK's own client retries an expired address forever and hides a revoked token, so neither
could be reported.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import aiohttp
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest

from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.slack.api import Json, SlackApi, platform_errors

log = logging.getLogger(__name__)

PING_SECONDS = 10.0  # of silence; half as long again without a pong ends the connection
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 30.0


class SocketMode:
    """Feeds a Bolt app from the socket. `spawn` runs each envelope's work in the background.

    `after_gap` is called on each connection but one that Slack asked for, before any of its events.
    """

    def __init__(
        self,
        api: SlackApi,
        app: AsyncApp,
        spawn: Callable[[Coroutine[Any, Any, None]], None],
        after_gap: Callable[[], None],
    ) -> None:
        self._api, self._app, self._spawn = api, app, spawn
        self._after_gap, self._has_gap = after_gap, True
        self.connected = False

    async def run(self, token: str) -> None:
        """Reconnect until cancelled. Raise `PermanentError` if Slack rejects the token."""
        pause = FIRST_PAUSE
        while True:
            try:
                await self._listen((await self._api.apps_connections_open(app_token=token))["url"])
            except TransientError as error:
                log.warning("Slack's socket is down (%s); reconnecting", error)
                pause, self._has_gap = max(pause, error.retry_after), True
            finally:
                was_connected, self.connected = self.connected, False
            pause = FIRST_PAUSE if was_connected else pause
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    async def _listen(self, url: str) -> None:
        """Read one connection, and return when Slack asks for a new one."""
        timeout = aiohttp.ClientWSTimeout(ws_close=1)
        with platform_errors():
            async with self._api.http.ws_connect(
                url, heartbeat=PING_SECONDS, timeout=timeout, proxy=self._api.proxy
            ) as socket:
                async for frame in socket:
                    match frame.json() if frame.type is aiohttp.WSMsgType.TEXT else None:
                        case {"type": "hello"}:
                            if self._has_gap:
                                self._after_gap()
                            self.connected, self._has_gap = True, False
                            log.info("Connected to Slack")
                        case {"type": "disconnect", "reason": "link_disabled"}:
                            raise PermanentError("link_disabled")
                        case {"type": "disconnect"}:
                            return
                        case {"envelope_id": envelope, "payload": payload}:
                            self._spawn(self._handle(socket, envelope, payload))
                is_silent = isinstance(socket.exception(), TimeoutError)
                raise TransientError("no_pong" if is_silent else "closed")

    async def _handle(
        self, socket: aiohttp.ClientWebSocketResponse, envelope: str, payload: Json
    ) -> None:
        response = await self._app.async_dispatch(
            AsyncBoltRequest(body=payload, mode="socket_mode")
        )
        if response.status == 200:
            with suppress(ConnectionError):  # Slack sends it again, and a repeat is harmless
                await socket.send_json({"envelope_id": envelope})
