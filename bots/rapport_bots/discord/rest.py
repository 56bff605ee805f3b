"""Calls to Discord's REST API.

discord.py's own client sleeps through rate limits and resends after a server error. A reply's
writer has to make both choices itself, so this one reports them.
"""

import asyncio
import json
import time
from collections.abc import Mapping
from enum import StrEnum
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import aiohttp

from rapport_bots.discord.config import DiscordConfig
from rapport_bots.platform.errors import PermanentError, TransientError

Json = dict[str, Any]

MAX_WAIT = 6.0  # seconds; a little over Discord's usual window
TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=10, sock_read=15)
NO_PINGS: Json = {"allowed_mentions": {"parse": [], "replied_user": False}}
_EVERY_ROUTE = ""


class ErrorCode(StrEnum):
    """The errors that the adapter acts on: Discord's JSON error codes, or else HTTP statuses."""

    RATE_LIMITED = "429"
    UNAUTHORIZED = "401"
    UNKNOWN_CHANNEL = "10003"
    UNKNOWN_GUILD = "10004"
    UNKNOWN_MEMBER = "10007"
    UNKNOWN_MESSAGE = "10008"
    UNKNOWN_USER = "10013"
    TOO_MANY_DMS = "40003"
    ALREADY_ACKNOWLEDGED = "40060"
    THREAD_ARCHIVED = "50083"
    REPLY_NEEDS_HISTORY = "160002"
    THREAD_EXISTS = "160004"


class RestClient:
    """Makes requests within Discord's rate limits, and raises `PlatformError` when one fails."""

    def __init__(self, config: DiscordConfig) -> None:
        self._config = config
        self._session: aiohttp.ClientSession | None = None
        self._bot_id = ""
        self._reopens: dict[str, float] = {}  # when each exhausted route takes requests again

    @property
    def session(self) -> aiohttp.ClientSession:
        """The connections. They carry no token by themselves."""
        if self._session is None:
            agent = f"DiscordBot (rapport-bot, {version('rapport-bot')})"
            self._session = aiohttp.ClientSession(
                timeout=TIMEOUT, headers={"User-Agent": agent}, cookie_jar=aiohttp.DummyCookieJar()
            )
        return self._session

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def bot_id(self) -> str:
        self._bot_id = self._bot_id or (await self.get("/users/@me"))["id"]
        return self._bot_id

    async def application(self) -> Any:
        return await self.get("/oauth2/applications/@me")

    async def get(self, path: str, **query: str | int) -> Any:
        return await self.call("GET", path, query=query)

    async def call(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        *,
        query: Mapping[str, str | int] | None = None,
        file: tuple[str, bytes] | None = None,
        max_wait: float = MAX_WAIT,
    ) -> Any:
        """Make a request, waiting up to `max_wait` seconds for rate limits. Retry nothing else."""
        route = _route(method, path)
        # Discord does not count answers to commands towards the limit over all routes.
        limits = (
            [route] if path.startswith(("/interactions", "/webhooks")) else [route, _EVERY_ROUTE]
        )
        deadline = time.monotonic() + max_wait
        while True:
            reopens = max(self._reopens.get(each, 0) for each in limits)
            if (wait := reopens - time.monotonic()) > 0:
                if reopens > deadline:
                    raise TransientError(ErrorCode.RATE_LIMITED, wait)
                await asyncio.sleep(wait)
                continue
            response, answer = await self._send(method, path, body, query, file)
            self._note_limits(route, response, answer)
            if response.status != HTTPStatus.TOO_MANY_REQUESTS:
                return _outcome(response.status, answer)

    async def _send(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None,
        query: Mapping[str, str | int] | None,
        file: tuple[str, bytes] | None,
    ) -> tuple[aiohttp.ClientResponse, Any]:
        form = None
        if file:
            form = aiohttp.FormData({"payload_json": json.dumps(body)}, quote_fields=False)
            form.add_field("files[0]", file[1], filename=file[0])
        try:
            async with self.session.request(
                method,
                self._config.api + path,
                headers={"Authorization": f"Bot {self._config.bot_token()}"},
                params=query,
                json=None if form else body,
                data=form,
                allow_redirects=False,
            ) as response:
                is_json = response.content_type == "application/json"
                return response, await response.json() if is_json else None
        except (aiohttp.ClientError, TimeoutError, json.JSONDecodeError) as error:
            # The cause names the URL, which can hold an interaction's token.
            raise TransientError(type(error).__name__) from None

    def _note_limits(self, route: str, response: aiohttp.ClientResponse, answer: Any) -> None:
        headers = response.headers
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            details = answer or {"global": True}  # without a body, Cloudflare is blocking us
            seconds = float(details.get("retry_after") or headers.get("Retry-After", 1))
            route = _EVERY_ROUTE if details.get("global") else route
        elif headers.get("X-RateLimit-Remaining") == "0":
            seconds = float(headers.get("X-RateLimit-Reset-After", 1))
        else:
            return
        now = time.monotonic()
        self._reopens = {each: at for each, at in self._reopens.items() if at > now}
        self._reopens[route] = now + max(seconds, 0.01)


def _route(method: str, path: str) -> str:
    """Name what a rate limit covers: one kind of call in one channel, server or interaction."""
    _, resource, owner, *rest = path.partition("/reactions/")[0].split("/")
    return "/".join([method, resource, owner, *(part for part in rest if not part.isdigit())])


def _outcome(status: int, answer: Any) -> Any:
    if status == HTTPStatus.NO_CONTENT or (status < 300 and answer is not None):
        return answer
    if 400 <= status < 500:
        code = answer.get("code") if isinstance(answer, dict) else None
        raise PermanentError(str(code or status))
    raise TransientError(str(status))
