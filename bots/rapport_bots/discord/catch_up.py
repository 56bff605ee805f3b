"""Fetch the DMs that arrived while no gateway session was open."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from rapport_bots.discord import channels, messages
from rapport_bots.discord.rest import Json, RestClient
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import EventSink
from rapport_memory.refs import Platform

MAX_CHANNELS = 200
MAX_MESSAGES = 100
MAX_AGE = timedelta(hours=24)
CONCURRENT_FETCHES = 4


class CatchUp:
    """Reports the DMs that were missed before one gateway session began.

    Call `fill` for a DM before reporting anything new from it, so that its messages stay in order.
    """

    def __init__(self, rest: RestClient, events: EventSink) -> None:
        self._rest = rest
        self._events = events
        self._last_seen: dict[str, str] | None = None
        self._first_live: dict[str, str] = {}
        self._loading = asyncio.Lock()
        self._fetching = asyncio.Semaphore(CONCURRENT_FETCHES)

    def note_live(self, message: Json) -> None:
        """Note a DM message that the gateway delivered. Only those before the first are fetched."""
        if self._last_seen is None or message["channel_id"] in self._last_seen:
            self._first_live.setdefault(message["channel_id"], message["id"])

    async def gaps(self) -> dict[str, str]:
        """Map each DM that may have missed something to its last known message."""
        async with self._loading:
            if self._last_seen is None:
                known = await self._events.last_direct_messages(Platform.DISCORD, MAX_CHANNELS)
                self._last_seen = {
                    each.channel: each.key
                    for each in known
                    if each.channel.isdigit() and each.key.isdigit()  # not an imported one
                }
            return self._last_seen

    async def fill(self, channel: str) -> None:
        """Report what this DM missed, unless that has been done."""
        gaps = await self.gaps()
        if channel not in gaps:
            return
        parser = messages.MessageParser(await self._rest.bot_id())
        for message in await self._missed(channel, int(gaps[channel])):
            thread = channels.direct_thread(channels.account_of(message["author"]), channel)
            if incoming := parser.incoming(message, thread):
                await self._events.received(incoming)
        del gaps[channel]

    async def _missed(self, channel: str, last_seen: int) -> list[Json]:
        page: list[Json] = []
        async with self._fetching:
            end = {"before": self._first_live[channel]} if channel in self._first_live else {}
            with suppress(PermanentError):  # the DM is closed to the bot
                path = f"/channels/{channel}/messages"
                page = await self._rest.get(path, limit=MAX_MESSAGES, **end)
        oldest = datetime.now(UTC) - MAX_AGE
        return [
            each
            for each in sorted(page, key=lambda each: int(each["id"]))
            if int(each["id"]) > last_seen
            and messages.is_from_person(each)
            and messages.said_at(each) > oldest
        ]
