"""Chat completions over HTTP, as plain JSON.

`ChatOpenAI` takes this in place of OpenAI's SDK, which spends much of a worker's time on checking
each request and chunk.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from memory.models.errors import ModelUnavailable, error_for_status

IDLE_SECONDS = 4  # many servers close an idle connection after five
LINE_BYTES = 2**20
END_SECONDS = 0.2  # for the end of a body after its last event, so that the connection is kept

Chunks = AsyncGenerator[dict[str, Any], None]


class Endpoint:
    """Has no timeouts: its caller knows how long a silence may be."""

    def __init__(self, base_url: str, api_key: str | None) -> None:
        base = URL(base_url)
        self._url = base.with_path(f"{base.path.rstrip('/')}/chat/completions", keep_query=True)
        # Not the session's, which aiohttp shows to a proxy outside TLS.
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key and not base.user else {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS),
            proxy=_proxy_for(base),
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=LINE_BYTES,
        )

    async def close(self) -> None:
        await self._session.close()

    async def complete(self, body: dict[str, Any]) -> Any:
        async with self._post(body | {"stream": False}) as response:
            return json.loads(await response.read())

    async def create(self, **body: Any) -> AbstractAsyncContextManager[Chunks]:
        """Stream, under the name and in the shape that the SDK has for it."""
        return aclosing(self._chunks(body))

    async def _chunks(self, body: dict[str, Any]) -> Chunks:
        async with self._post(body) as response:
            async for line in response.content:
                field, _, data = line.strip().partition(b":")
                if field != b"data" or not data:
                    continue
                if data.strip() == b"[DONE]":
                    break
                if (chunk := json.loads(data)).get("error"):
                    raise ModelUnavailable("The model failed in mid-answer. Check its endpoint.")
                yield _filled_in(chunk)
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(END_SECONDS):
                    await response.read()

    @asynccontextmanager
    async def _post(self, body: dict[str, Any]) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self._session.post(self._url, json=body, headers=self._headers) as response:
            if not response.ok:
                raise error_for_status(response.status, response.headers)
            yield response


def _proxy_for(url: URL) -> str | None:
    proxies = {} if proxy_bypass(f"{url.host}:{url.port}") else getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _filled_in(chunk: dict[str, Any]) -> dict[str, Any]:
    """Add what `ChatOpenAI` counts on. Azure leaves out deltas, and Gemini the calls' indexes."""
    for choice in chunk.get("choices") or ():
        choice["delta"] = choice.get("delta") or {}
        for call in choice["delta"].get("tool_calls") or ():
            call.setdefault("index", None)
    return chunk
