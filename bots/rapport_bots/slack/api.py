"""Slack's Web API, with every failure turned into a `PlatformError`."""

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
TRANSIENT_ERRORS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}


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
    method: Callable[..., Awaitable[AsyncSlackResponse]], field: str, **arguments: Any
) -> AsyncIterator[Any]:
    """Yield each item of a paged list."""
    cursor = None
    while True:
        page = await method(cursor=cursor, limit=999, **arguments)
        for item in page[field]:
            yield item
        if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
            return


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
