"""Slack's Web API, with every failure turned into a `PlatformError`."""

import asyncio
import logging
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from rapport_bots.platform.errors import PermanentError, PlatformError, TransientError
from rapport_bots.slack.config import SlackConfig

Json = dict[str, Any]

NO_UNFURLS: Json = {"unfurl_links": False, "unfurl_media": False}
RATE_LIMITED = "ratelimited"
TRANSIENT_ERRORS = {
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout"),
    # The workspace is being moved into an Enterprise organisation, or between servers.
    *("team_added_to_org", "org_login_required", "migration_in_progress"),
}
PAGE = 999
PATIENCE_SECONDS = 60  # Slack's limits count in minutes


def silent_logger() -> logging.Logger:
    """Make a logger for the SDKs, which write whole payloads even into their warnings."""
    logger = logging.Logger("slack_sdk", logging.CRITICAL)
    logger.disabled = True
    return logger


def error_for_response(
    status: int, headers: Mapping[str, str], code: str | None = None
) -> PlatformError:
    """Return a `TransientError` if a failed request may work later, or else a `PermanentError`."""
    if status == 429 or code in (RATE_LIMITED, "rate_limited"):
        seconds = headers.get("Retry-After", "")
        return TransientError(RATE_LIMITED, int(seconds) if seconds.isdecimal() else 1)
    is_transient = status >= 500 or code in TRANSIENT_ERRORS or (status == 200 and not code)
    return (TransientError if is_transient else PermanentError)(code or f"http_{status}")


@contextmanager
def platform_errors() -> Iterator[None]:
    """Replace the SDK's and aiohttp's errors, which quote requests and responses."""
    try:
        yield
    except SlackApiError as error:
        response = error.response
        if not isinstance(response, AsyncSlackResponse):  # its JSON was cut off
            raise TransientError("bad_response") from None
        code = response.data.get("error") if isinstance(response.data, dict) else None
        raise error_for_response(response.status_code, response.headers, code) from None
    except (aiohttp.ClientError, SlackRequestError, TimeoutError) as error:
        raise TransientError(type(error).__name__) from None


async def paginate(
    method: Callable[..., Awaitable[AsyncSlackResponse]],
    field: str,
    *,
    patience: float = PATIENCE_SECONDS,
    **arguments: Any,
) -> AsyncIterator[Any]:
    """Yield each item of a paged list, waiting out rate limits for `patience` seconds in all."""
    cursor = None
    while True:
        try:
            page = await method(cursor=cursor, limit=PAGE, **arguments)
        except TransientError as error:
            patience -= error.retry_after
            if not error.retry_after or patience < 0:
                raise
            await asyncio.sleep(error.retry_after)
            continue
        for item in page[field]:
            yield item
        if not (cursor := next_cursor(page)):
            return


def next_cursor(page: AsyncSlackResponse) -> str | None:
    """Say where the next page begins. A page can be short, or empty, and yet not the last."""
    return (page.get("response_metadata") or {}).get("next_cursor") or None


class SlackApi(AsyncWebClient):
    """The SDK's client, raising only `PlatformError` and never retrying.

    The SDK's default is to resend after a dropped connection, which can post a message twice.
    """

    def __init__(self, config: SlackConfig, session: aiohttp.ClientSession) -> None:
        super().__init__(
            token=config.bot_token,
            base_url=config.base_url,
            session=session,
            retry_handlers=[],
            logger=silent_logger(),
        )
        self.config = config
        self.http = session
        # Its successor is for apps declared as agents. The renderer copes if this one is withdrawn.
        warnings.filterwarnings("ignore", "assistant.threads.setStatus is deprecated")

    async def api_call(self, api_method: str, **arguments: Any) -> AsyncSlackResponse:
        try:
            with platform_errors():
                return await super().api_call(api_method, **arguments)
        except AttributeError:  # how the SDK meets a plain-text page with status 200
            raise TransientError("bad_response") from None
