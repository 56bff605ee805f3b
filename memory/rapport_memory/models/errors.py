"""A chat model's failures, in words that hold nothing of the prompt, the answer or the key.

An error's message is for the operator, and its `notice` for the person who got no answer.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from langchain_core.exceptions import ContextOverflowError

from rapport_memory.errors import RapportError
from rapport_memory.models.config import Provider

NOTICE = "Sorry, I couldn't answer that. Please try again in a moment."


class ModelError(RapportError):
    """A call failed, and the same call will fail again."""

    notice = NOTICE


class ModelUnavailable(ModelError):
    """A call failed, but may work later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ModelSilent(ModelUnavailable):
    """It did not answer in time, though it may have been at work."""


class ModelUnreachable(ModelUnavailable):
    """No connection could be made, so the address may be wrong."""


class RequestRefused(ModelError):
    """The endpoint does not take something in this request."""


class WrongApi(RequestRefused):
    """The endpoint says that this request needs OpenAI's other API."""


class ToolCallFailed(ModelError):
    """The model wrote a tool call that its own server could not read."""


class ModelNotFound(ModelError):
    notice = "I can't answer: my model was not found. Please tell whoever runs me."


class KeyRefused(ModelError):
    notice = "I can't answer: my model's provider refused my API key. Please tell whoever runs me."


class OutOfCredit(ModelError):
    notice = "I can't answer: my model's account is out of credit. Please tell whoever runs me."


class PromptTooLong(ModelError):
    notice = "I can't answer: that is too long for my model. Please try a shorter message."


class OutputLimitReached(ModelError):
    notice = "My model reached its output limit before it answered. Please ask for less at once."

    def __init__(self) -> None:
        super().__init__(
            "The model reached its output limit before it answered. Raise max_tokens, or lower the "
            "reasoning effort, in RAPPORT_MODEL_OPTIONS."
        )


class DeadlinePassed(ModelError):
    notice = "That took me too long, so I stopped. Please try again, or ask for less at once."


class Declined(ModelError):
    """The provider objects to what was said, and would object to any prompt that holds it."""


class ContentFiltered(Declined):
    notice = "My model's content filter blocked that, so I have left it out of our conversation."

    def __init__(self) -> None:
        super().__init__("The provider's content filter blocked the request. Word it another way.")


class ModelRefused(Declined):
    notice = "My model refused to answer that, so I have left it out of our conversation."

    def __init__(self) -> None:
        super().__init__("The model refused to answer. Word it another way.")


# Providers agree on few status codes, so their words decide. Those can quote the prompt or the
# key, so they are only matched, never shown.
_TOOL_CALL_FAILED = re.compile(r"tool_use_failed|output_parse_failed|error parsing tool call")
_NO_CREDIT = re.compile(r"insufficient[ _](quota|balance|credits)|credit balance is too low")
_BAD_KEY = re.compile(r"api.?key.{0,12}(not valid|invalid|expired)|(valid|incorrect) api.?key")
_FILTERED = re.compile(
    r"content_filter\b|content.?policy|content management policy|content exists risk"
    r"|data_inspection_failed|was flagged"
)
_TOO_LONG = re.compile(
    r"context.(length|window|size)|(prompt|input) is too long|too many (input )?tokens"
    r"|maximum (prompt length|number of tokens)|reduce the length"
)
# A validation error goes on to repeat the request, and its words must not decide the cause.
_ECHO = re.compile(r"""['"]input\\?['"]:""")
_OTHER_API = re.compile(r"v1/responses|responses api")


def translated(error: Exception, provider: Provider) -> ModelError:
    """Turn whatever an SDK raised into the error that names its cause and its fix."""
    causes = list(_causes(error))
    status = next(filter(None, map(_status, causes)), None)
    words = f"{_ECHO.split(str(error))[0]} {getattr(error, 'code', '')}".lower()
    said = f"The model's endpoint answered {status}" if status else "The model failed"
    if _TOOL_CALL_FAILED.search(words):
        return ToolCallFailed("The model wrote a tool call that its server could not read.")
    if status == 402 or _NO_CREDIT.search(words):
        return OutOfCredit(f"{said}: the account has no credit. Add some with the provider.")
    if _FILTERED.search(words):
        return ContentFiltered()
    if status in (401, 403) or _BAD_KEY.search(words):
        return KeyRefused(f"{said}: it refused the key. Check {provider.key_setting}.")
    if status in (408, 409, 429):
        return _busy(said, causes)
    if status == 413 or isinstance(error, ContextOverflowError) or _TOO_LONG.search(words):
        return PromptTooLong(f"{said}: the prompt is too long. Lower RAPPORT_PROMPT_TOKENS.")
    if status is None:
        return _without_status(causes, provider)
    if status >= 500:
        return _busy(said, causes)
    if _OTHER_API.search(words):
        return WrongApi(f"{said}: this model needs an API that it lacks. Check RAPPORT_MODEL.")
    if status == 404 and "tool use" not in words:  # OpenRouter's answer for a model without tools
        path = ", and that OPENAI_BASE_URL ends in the API's path, often /v1"
        return ModelNotFound(
            f"{said}: it has no such model. Check RAPPORT_MODEL and RAPPORT_BACKGROUND_MODEL"
            f"{path if provider is Provider.COMPATIBLE else ''}."
        )
    return RequestRefused(
        f"{said}: it refused the request. Check RAPPORT_MODEL and RAPPORT_MODEL_OPTIONS."
    )


def _busy(said: str, causes: list[BaseException]) -> ModelUnavailable:
    headers = (getattr(getattr(each, "response", None), "headers", None) for each in causes)
    wait = max((_seconds(each.get("retry-after", "")) for each in headers if each), default=0)
    return ModelUnavailable(f"{said}. Check the provider's status and your quota.", wait)


def _without_status(causes: list[BaseException], provider: Provider) -> ModelUnavailable:
    # By name, since the three SDKs use three HTTP libraries.
    kinds = " ".join(type(each).__name__ for each in causes)
    if re.search("ConnectError|ClientConnector", kinds):
        return ModelUnreachable(
            f"Cannot reach the model. Check {provider.url_setting}, and that its server is running."
        )
    if "Timeout" in kinds:
        return ModelSilent(
            "The model stayed silent. Check its endpoint, or raise RAPPORT_MODEL_TIMEOUT."
        )
    return ModelUnavailable(
        f"The model's endpoint broke off, or sent no usable answer ({type(causes[0]).__name__}). "
        f"Check {provider.url_setting} and RAPPORT_MODEL_OPTIONS."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    """Read the HTTP status. Google's SDK, and an error inside a stream, have it as `code`."""
    if type(error).__module__.startswith("aiohttp."):  # it calls a reply that broke off a 400
        return None
    found = (str(getattr(error, name, "")) for name in ("status_code", "code"))
    return next((int(each) for each in found if re.fullmatch(r"[45]\d\d", each)), None)


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    return 0
