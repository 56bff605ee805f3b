"""Resume a gateway session that an earlier process left, only to see which DMs it missed.

Discord keeps a session for a short while. A resumed one sends no servers or channels, which
discord.py needs, so the listener has a new session of its own.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
from discord.gateway import DiscordWebSocket
from yarl import URL

from rapport_bots.discord.rest import Json

REPLAY_SECONDS = 20  # less than the time to the first heartbeat that Discord insists on
AFTER_RESUMED_SECONDS = 2  # that event may be an earlier one, replayed with the rest
STAY_RESUMABLE = 4000  # closing with 1000 or 1001 would end the session


async def direct_channels(http: aiohttp.ClientSession, url: str, resume: Json) -> list[str]:
    """List the DMs that the session's later events come from, or none if it has ended."""
    found: dict[str, None] = {}
    address = URL(url).with_query(v=10, encoding="json")
    with suppress(aiohttp.ClientError, ConnectionError, TimeoutError):
        async with http.ws_connect(address, max_msg_size=0) as socket:
            try:
                async for message in _replayed_messages(socket, resume):
                    if not message.get("guild_id"):
                        found[message["channel_id"]] = None
            finally:
                await socket.close(code=STAY_RESUMABLE)  # its listener may be alive
    return list(found)


async def _replayed_messages(
    socket: aiohttp.ClientWebSocketResponse, resume: Json
) -> AsyncIterator[Json]:
    """Yield messages until Discord refuses or closes the session, or raise `TimeoutError`."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + REPLAY_SECONDS
    while True:
        async with asyncio.timeout_at(deadline):
            frame = await socket.receive()
        match frame.json() if frame.type is aiohttp.WSMsgType.TEXT else None:
            case None | {"op": DiscordWebSocket.INVALIDATE_SESSION}:
                return
            case {"op": DiscordWebSocket.HELLO}:
                await socket.send_json({"op": DiscordWebSocket.RESUME, "d": resume})
            case {"t": "MESSAGE_CREATE", "d": message}:
                yield message
            case {"t": "RESUMED"}:
                deadline = clock() + AFTER_RESUMED_SECONDS
