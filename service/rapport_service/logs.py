"""Logs that hold nobody's text.

Rapport's own messages are written to be safe. A library's message and any exception's message may
quote a prompt or an event, so of those only the origin and the kind are kept.
"""

import json
import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from prometheus_client import Counter

from rapport_bots.registry import PLATFORMS
from rapport_memory.metrics import Metrics

OWN = ("rapport_service", "rapport_bots", "rapport_graph", "rapport_memory")
# These parts log a failure and carry on, so their warnings are the errors of that kind.
ERROR_KINDS = {
    **{f"rapport_bots.{platform}": str(platform) for platform in PLATFORMS},
    "rapport_bots.access.room_kinds": "room_lookup",
    "rapport_bots.turns.streamer": "delivery",
    "rapport_bots.turns.follow_ups": "delivery",
    "rapport_bots.mcp": "tool",
    "rapport_graph.tools": "tool",
    "rapport_graph.summaries": "summary",
    "rapport_memory.recall": "embedder",
}


def _fields(record: logging.LogRecord) -> dict[str, object]:
    is_own = record.name.partition(".")[0] in OWN
    fields: dict[str, object] = {
        "message": record.getMessage()
        if is_own
        else f"Reported by {record.name}, at {record.filename}:{record.lineno}."
    }
    if record.exc_info and (error := record.exc_info[1]):
        fields["error"] = type(error).__name__
        fields["trace"] = trace_of(error)
    return fields


def trace_of(error: BaseException) -> list[str]:
    """List the last frames of an error's traceback as `folder/file:line`, with no values."""
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    return [f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames]


class JsonLines(logging.Formatter):
    """The service's format: a JSON object a line, with the current turn's id if there is one."""

    def __init__(self, turn: Callable[[], int | None]) -> None:
        super().__init__()
        self._turn = turn

    def format(self, record: logging.LogRecord) -> str:
        head = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
        }
        return json.dumps(
            head | ({"turn": turn} if (turn := self._turn()) else {}) | _fields(record)
        )


class PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return " ".join(map(str, _fields(record).values()))


class _CountingHandler(logging.Handler):
    def __init__(self, counter: Counter) -> None:
        super().__init__(logging.WARNING)
        self._counter = counter

    def emit(self, record: logging.LogRecord) -> None:
        self._counter.inc()


@contextmanager
def counting_errors(metrics: Metrics) -> Iterator[None]:
    """Count the warnings of the loggers in `ERROR_KINDS` in the errors metric, for the block."""
    with ExitStack() as stack:
        for name, kind in ERROR_KINDS.items():
            logger, handler = logging.getLogger(name), _CountingHandler(metrics.errors.labels(kind))
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
        yield


def log_for_service(level: str, turn: Callable[[], int | None]) -> None:
    """Log JSON lines to standard error. `turn` returns the current turn's id."""
    made = "WARNING" if level == "error" else level.upper()  # counted even if not written
    _install(JsonLines(turn), own=made, libraries="WARNING").setLevel(level.upper())


def log_for_command() -> None:
    """Log Rapport's own warnings to standard error as plain lines, each only once."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        known = len(said)
        said.add(record.getMessage())
        return len(said) > known

    _install(PlainLines(), own="WARNING", libraries="CRITICAL").addFilter(is_new)


def _install(formatter: logging.Formatter, own: str, libraries: str) -> logging.Handler:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    logging.basicConfig(level=libraries, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in OWN:
        logging.getLogger(name).setLevel(own)
    return handler
