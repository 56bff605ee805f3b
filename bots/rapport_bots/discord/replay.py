"""Resume a gateway session that an earlier process left, only to see which DMs it missed.

Discord keeps a session for a short while. A resumed one sends no servers or channels, which
discord.py needs, so the listener has a new session of its own.
"""

import asyncio
from contextlib import suppress

import aiohttp
from discord.gateway import DiscordWebSocket
from yarl import URL

from rapport_bots.discord.rest import Json

REPLAY_SECONDS = 20  # less than the time to the first heartbeat that Discord insists on
STAY_RESUMABLE = 4000  # closing with 1000 or 1001 would end the session


async def direct_channels(http: aiohttp.ClientSession, url: str, resume: Json) -> list[str]:
    """List the DMs that the session's later events come from, or none if it has ended."""
    found: dict[str, None] = {}
    address = URL(url).with_query(v=10, encoding="json")
    with suppress(aiohttp.ClientError, ConnectionError, TimeoutError):
        async with (
            asyncio.timeout(REPLAY_SECONDS),
            http.ws_connect(address, max_msg_size=0) as socket,
        ):
            async for frame in socket:
                match frame.json() if frame.type is aiohttp.WSMsgType.TEXT else None:
                    case {"op": DiscordWebSocket.HELLO}:
                        await socket.send_json({"op": DiscordWebSocket.RESUME, "d": resume})
                    case {"t": "MESSAGE_CREATE", "d": message} if not message.get("guild_id"):
                        found[message["channel_id"]] = None
                    case {"t": "RESUMED"} | {"op": DiscordWebSocket.INVALIDATE_SESSION}:
                        await socket.close(code=STAY_RESUMABLE)  # its listener may be alive
    return list(found)
