"""Which of a workspace's accounts are outsiders, from a listing that outlasts rate limits."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from rapport_bots.platform.errors import PermanentError, PlatformError, TransientError
from rapport_bots.slack.api import PAGE, Json, SlackApi, next_cursor

FRESH_SECONDS = 60
IN_USE_SECONDS = 3600


class Roster:
    """Lists everyone at once: a call for each member of a channel would hit the rate limit.

    A large workspace's listing hits it too, and takes minutes. It then goes on in the background,
    and is repeated for as long as the roster is in use, so that no lookup has to wait for it.
    """

    def __init__(self, api: SlackApi, is_outsider: Callable[[Json], Awaitable[bool]]) -> None:
        self._api, self._is_outsider = api, is_outsider
        self._entries: dict[str, tuple[float, bool]] = {}  # when each was read, and what it said
        self._cursor: str | None = None
        self._began = self._listed_at = self._used_at = -math.inf
        self._duration = 0.0  # of the last whole listing
        self._listing: asyncio.Task[None] | None = None
        self._failure: PlatformError | None = None
        self._settled = asyncio.Event()  # the listing has ended, or has to wait

    @property
    def is_listing(self) -> bool:
        return bool(self._listing and not self._listing.done())

    def get(self, user: str) -> bool | None:
        """Say whether someone is an outsider, or return None if that is not known or too old."""
        read_at, is_outsider = self._entries.get(user, (-math.inf, False))
        is_recent = time.monotonic() - read_at < 2 * (FRESH_SECONDS + self._duration)
        return is_outsider if is_recent else None

    async def put(self, user: Json) -> None:
        self._entries[user["id"]] = time.monotonic(), await self._is_outsider(user)

    async def refresh(self) -> None:
        """List the accounts if that is due. Return when it is done, or goes on without us."""
        self._used_at = time.monotonic()
        if not self.is_listing:
            if self._used_at - self._listed_at < FRESH_SECONDS:
                return
            self._failure = None
            self._settled.clear()
            self._listing = asyncio.create_task(self._keep_listing())
        await self._settled.wait()
        if self._failure:
            raise self._failure

    async def aclose(self) -> None:
        if self._listing:
            self._listing.cancel()
            await asyncio.gather(self._listing, return_exceptions=True)

    async def _keep_listing(self) -> None:
        try:
            while await self._list():
                if time.monotonic() - self._used_at > IN_USE_SECONDS:
                    return
                await asyncio.sleep(FRESH_SECONDS)
        except PlatformError as error:
            self._failure = error
            if isinstance(error, PermanentError):  # a cursor does not last
                self._cursor = None
        finally:
            self._settled.set()

    async def _list(self) -> bool:
        """Go on from where the last try stopped, and say whether a rate limit held it up."""
        if not self._cursor or time.monotonic() - self._began > IN_USE_SECONDS:
            self._cursor, self._began = None, time.monotonic()
        has_waited = False
        while True:
            try:
                page = await self._api.users_list(cursor=self._cursor, limit=PAGE)
            except TransientError as error:
                if not error.retry_after:
                    raise
                has_waited = True
                self._settled.set()
                await asyncio.sleep(error.retry_after)
                continue
            for user in page["members"]:
                await self.put(user)
            self._cursor = next_cursor(page)
            if not self._cursor:
                self._listed_at = time.monotonic()
                self._duration = self._listed_at - self._began
                return has_waited
