"""A chat model's failures, in words that hold nothing of the prompt, the answer or the key."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from memory.errors import RapportError


class ModelError(RapportError):
    """A call failed, and the same call will fail again."""


class RequestRefused(ModelError):
    """The endpoint does not take something in this request."""


class ModelUnavailable(ModelError):
    """A call failed, but may work later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def error_for_status(status: int, headers: Mapping[str, str]) -> ModelError:
    said = f"The model's endpoint answered {status}"
    if status in (401, 403):
        return ModelError(f"{said}: it refused the key. Check OPENAI_API_KEY.")
    if status == 404:
        return ModelError(
            f"{said}: it has no such model. Check RAPPORT_MODEL and RAPPORT_BACKGROUND_MODEL, and "
            "that OPENAI_BASE_URL ends in the API's path, often /v1."
        )
    if status in (408, 409, 429) or status >= 500:
        return ModelUnavailable(
            f"{said}. Check the provider's status and your quota.",
            _seconds(headers.get("retry-after", "")),
        )
    return RequestRefused(
        f"{said}: it refused the request. Check RAPPORT_MODEL, and that the model's context "
        "holds RAPPORT_PROMPT_TOKENS."
    )


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    return 0
