"""The lines that code puts above a reply. They are shown, and never stored or given to a model."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

LATE = timedelta(minutes=2)
LATE_ANSWER = "*Sorry for the late answer: you asked {} ago.*"
LATE_NOTICE = "*Sorry, this is late: it was due {} ago.*"


@dataclass(frozen=True)
class Preamble:
    due_at: datetime | None = None  # a reply that first appears long after this says so
    apology: str = LATE_ANSWER
    heading: str = ""
    pings: bool = False  # a notification shows a post's first text, so that must be the final one

    def now(self) -> str:
        """Return the Markdown that goes before a reply which appears now."""
        waited = datetime.now(UTC) - self.due_at if self.due_at else timedelta()
        apology = self.apology.format(_in_words(waited)) if waited >= LATE else ""
        return "".join(f"{line}\n\n" for line in (apology, self.heading) if line)


def _in_words(waited: timedelta) -> str:
    minutes = waited // timedelta(minutes=1)
    if minutes < 2 * 60:
        return f"{minutes} minutes"
    return f"{minutes // 60} hours" if minutes < 48 * 60 else f"{waited.days} days"
