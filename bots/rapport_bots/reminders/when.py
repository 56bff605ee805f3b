"""The small grammar of `/memory remind WHEN: TEXT`. What it does not cover is refused."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from rapport_memory.errors import RapportError
from rapport_memory.schedule import DAY_NAMES, WEEKDAYS, WEEKS, Schedule, Weekday

USAGE = (
    'Write when, a colon, and what: "/memory remind in 10 minutes: stretch". For when, I can read '
    '"in 2 hours", "at 17:30", "tomorrow at 9am", "friday", "5 march", "2030-03-05 14:00", '
    '"every day at 8", "every weekday", "every monday and thursday", "every 2 weeks", '
    '"every month" and "first monday of the month".'
)
USUAL_TIME = time(9)

_MONTHS = "january february march april may june july august september october november december"
_LENGTHS = {"seconds": "secs", "minutes": "mins", "hours": "hrs", "days": "days", "weeks": "weeks"}
_SEPARATOR = re.compile(
    r"""(?<!\d): | :(?!\d\d)  # any colon but a time's
    | \ to\ (?! (?:[^:]|:\d\d)* (?::\s|\b:[^\W\d]) )  # but not "every monday to friday: standup"
    """,
    re.VERBOSE,
)
_AMOUNT = r"(\d{1,6}|an?\b) ?([a-z]+)"
_CLOCK = re.compile(
    r"""(?:^|\ ) (?: (?:at\ )? (?P<noon>noon)
    | (?:at\ |(?=\d\d?(?::|\ ?[ap]m))) (?P<hour>\d\d?) (?::(?P<minute>\d\d))? \ ?(?P<half>[ap]m)?
    ) (?=\ |$)""",
    re.VERBOSE | re.ASCII,
)


def read(typed: str, now: datetime, zone: ZoneInfo) -> tuple[Schedule, str, str]:
    """Return the schedule, the text, and a sentence on what was assumed, if anything was."""
    when, text, *_ = [*map(str.strip, _SEPARATOR.split(typed, maxsplit=1)), ""]
    when = " ".join(when.lower().replace(",", " ").split()).removeprefix("me ")
    if not (when and text):
        raise RapportError(USAGE)
    try:
        fields, assumed = _fields(when, now.astimezone(zone).replace(microsecond=0))
        start = fields.pop("start")
        wall = start.replace(tzinfo=None)
        return Schedule(start=wall, fold=start.fold, zone=zone, **fields), text, assumed
    except (ValueError, OverflowError):
        raise RapportError(f"I couldn't read that time, so nothing was set. {USAGE}") from None


def _fields(when: str, now: datetime) -> tuple[dict[str, Any], str]:
    clock, assumed = _clock(found) if (found := _CLOCK.search(when)) else (None, "")
    rest = " ".join(_CLOCK.sub("", when, count=1).split())
    if rest.startswith("in "):
        return {"start": _later(rest.removeprefix("in "), now, clock)}, assumed
    if re.fullmatch(r"every (\d+ )?(minute|min|second|sec)s?", rest):
        raise RapportError("Nothing was set: a reminder can repeat once an hour at most.")
    repeat = re.fullmatch(r"every (?:(\d{1,3}) )?(hour|day|week|month|year)s?", rest)
    fields: dict[str, Any] = {"unit": repeat[2], "every": int(repeat[1] or 1)} if repeat else {}
    if fields.get("unit") == "hour" and not clock:
        return fields | {"start": now.replace(second=0)}, ""
    if not clock:
        clock, assumed = USUAL_TIME, f"You gave no time of day, so I took {USUAL_TIME:%H:%M}."
    if nth := re.fullmatch(r"(?:every |on the )?(\w+) (\w+) of (?:the|each|every) month", rest):
        [week] = (number for number, word in WEEKS.items() if word == nth[1])
        fields = {"unit": "month", "week": week, "weekdays": _weekdays(nth[2])}
    elif rest.startswith("every ") and not repeat:
        fields = {"unit": "week", "weekdays": _weekdays(rest.removeprefix("every "))}
    day = now.date() if fields else _day(rest.removeprefix("on "), now, clock)
    return fields | {"start": datetime.combine(day, clock)}, assumed


def _clock(found: re.Match[str]) -> tuple[time, str]:
    if found["noon"]:
        return time(12), ""
    hour, minute = int(found["hour"]), int(found["minute"] or 0)
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        return time(hour % 12 + 12 * (found["half"] == "pm"), minute), ""
    clock, is_unclear = time(hour, minute), hour < 12 and not found["hour"].startswith("0")
    return clock, f"I read that as {clock:%H:%M}: add pm for later in the day." * is_unclear


def _later(amounts: str, now: datetime, clock: time | None) -> datetime:
    """Days count on the calendar, and hours as they pass, whatever the clocks do meanwhile."""
    amounts = amounts.replace(" and ", " ")
    if re.sub(_AMOUNT, "", amounts).strip():
        raise ValueError
    days = exact = timedelta()
    for number, word in re.findall(_AMOUNT, amounts):
        [unit] = (
            u for u, short in _LENGTHS.items() if u.startswith(word) or short.startswith(word)
        )
        length = timedelta(**{unit: int(number) if number.isdigit() else 1})
        days, exact = (
            (days + length, exact) if unit in ("days", "weeks") else (days, exact + length)
        )
    if clock and exact:
        raise ValueError
    if clock:
        return datetime.combine((now + days).date(), clock)
    return ((now + days if days else now).astimezone(UTC) + exact).astimezone(now.tzinfo)


def _day(words: str, now: datetime, clock: time) -> date:
    """Find the day that is named, or the next that fits."""
    today, has_passed = now.date(), clock <= now.time()
    if words in ("", "today", "tomorrow"):
        return today + timedelta(words == "tomorrow" or (not words and has_passed))
    if words.isalpha():
        ahead = (_named(words, DAY_NAMES) - today.weekday()) % 7
        return today + timedelta(ahead or 7 * has_passed)
    if re.fullmatch(r"\d{4}-\d\d-\d\d", words):
        return date.fromisoformat(words)
    day, month = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]+)"
    for order in (f"{day} {month}", f"{month} {day}"):
        if found := re.fullmatch(rf"{order}(?: (?P<year>\d{{4}}))?", words):
            named = _named(found["month"], tuple(_MONTHS.split())) + 1, int(found["day"])
            is_next_year = (*named, clock) <= (today.month, today.day, now.time())
            return date(int(found["year"] or today.year + is_next_year), *named)
    raise ValueError


def _weekdays(words: str) -> frozenset[Weekday]:
    if words in ("weekday", "weekdays"):
        return frozenset(WEEKDAYS[:5])
    named = [word.removesuffix("s") for word in words.split() if word != "and"]
    if not named:
        raise ValueError
    return frozenset(WEEKDAYS[_named(word, DAY_NAMES)] for word in named)


def _named(word: str, names: tuple[str, ...]) -> int:
    """Find a name by at least its first three letters, or raise `ValueError`."""
    return [len(word) > 2 and name.lower().startswith(word) for name in names].index(True)
