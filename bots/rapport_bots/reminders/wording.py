"""What code says of a reminder. All of it is plain text."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from rapport_memory.db.reminders import MAX_CHARACTERS, Reminder, Task
from rapport_memory.errors import RapportError
from rapport_memory.records import Account
from rapport_memory.secrets import find_secrets

MOST_YEARS_AHEAD = 5
MOST_FIRINGS = 3
DEFAULT_ZONE = (
    "That zone is only the default, as I don't know yours. If it is wrong, tell me yours or use "
    "/memory timezone, and then move this or set it anew."
)


def first_time(task: Task, now: datetime) -> datetime:
    """Give a new task's first time, or raise `RapportError` with why it cannot be set.

    `now` is when it was asked for, so one whose question waited too long comes late.
    """
    if len(task.text) > MAX_CHARACTERS:
        raise RapportError(f"Nothing was set: a reminder holds {MAX_CHARACTERS:,} characters.")
    if find_secrets(task.text):
        raise RapportError("Nothing was set: that looks like a password or a key. Leave it out.")
    if (due_at := task.schedule.next_after(now)) is None:
        local = now.astimezone(task.schedule.zone)
        raise RapportError(f"Nothing was set: that time has passed. It is {_moment(local)} now.")
    if (due_at - now).days > 366 * MOST_YEARS_AHEAD:
        raise RapportError(f"Nothing was set: that is over {MOST_YEARS_AHEAD} years away.")
    return due_at


def title(reminder: Reminder) -> str:
    noun = "Routine" if reminder.task and reminder.task.is_routine else "Reminder"
    return f"{noun} {reminder.id}"


def timing(reminder: Reminder, *, names_zone: bool) -> str:
    """Say exactly when. A zone's name tells where someone lives, so a channel gets its offset."""
    if not (reminder.task and reminder.due_at):
        return "no longer due"
    schedule = reminder.task.schedule
    local = reminder.due_at.astimezone(schedule.zone)
    zone = offset_of(local)
    if names_zone and schedule.zone.key != "UTC":
        zone = f"{schedule.zone.key}, {zone}"
    repeats = schedule.in_words()
    return f"{f'{repeats}, next on ' if repeats else ''}{_moment(local)} ({zone})"


def offset_of(local: datetime) -> str:
    offset = f"{local:%z}"
    return f"UTC{offset[:3]}:{offset[3:]}" if local.utcoffset() else "UTC"


def last_firings(fired: Sequence[Reminder], zone: tzinfo) -> str:
    """Tell the model what "snooze that" may mean. The words are left to a tool that traces them."""
    latest = sorted((each.fired_at, each.id) for each in fired if each.fired_at)[-MOST_FIRINGS:]
    came = ", ".join(f"{number} on {at.astimezone(zone):%A at %H:%M}" for at, number in latest)
    return came and f"The speaker was sent reminder {came}. list_reminders has the words."


def zone_warning(owner: Account) -> str:
    return "" if owner.chosen_zone or owner.time_zone else DEFAULT_ZONE


def how_to_cancel(reminder: Reminder) -> str:
    return f"To cancel: /memory reminders cancel {reminder.id}"


def _moment(local: datetime) -> str:
    seconds = f":{local:%S}" if local.second else ""
    return f"{local:%A} {local.day} {local:%B %Y at %H:%M}{seconds}"
