"""The line above an answer that comes late. It is shown, and never stored or given to the model."""

from datetime import UTC, datetime, timedelta

LATE = timedelta(minutes=2)


def apology(asked_at: datetime) -> str:
    """Return the Markdown that goes before an answer which appears now, or "" if it is on time."""
    waited = datetime.now(UTC) - asked_at
    if waited < LATE:
        return ""
    minutes = waited // timedelta(minutes=1)
    if minutes < 2 * 60:
        age = f"{minutes} minutes"
    elif minutes < 48 * 60:
        age = f"{minutes // 60} hours"
    else:
        age = f"{waited.days} days"
    return f"*Sorry for the late answer: you asked {age} ago.*\n\n"
