"""How a call to a platform can fail."""

from collections.abc import Iterator
from contextlib import contextmanager


class PlatformError(Exception):
    """A call failed. The message is the platform's error code, never anyone's text."""


class TransientError(PlatformError):
    """A rate limit, an outage or a lost response: the call may work later, or may have worked."""

    def __init__(self, code: str, retry_after: float = 0) -> None:
        super().__init__(code)
        self.retry_after = retry_after


class PermanentError(PlatformError):
    """Trying again will not help: the channel is gone, or the bot may not do this."""


class StreamStopped(PlatformError):
    """Someone has pressed the platform's own stop button. The post can still be edited."""


@contextmanager
def suppress_codes(*codes: str) -> Iterator[None]:
    """Suppress a `PermanentError` that has one of these codes, as `contextlib.suppress` would."""
    try:
        yield
    except PermanentError as refusal:
        if str(refusal) not in codes:
            raise
