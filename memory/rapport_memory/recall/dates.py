"""Find the days that a question names, on the asker's own calendar."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
]
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_DAYS_BACK = {
    **dict.fromkeys(["the day before yesterday", "vorgestern", "anteayer", "avant-hier"], 2),
    **dict.fromkeys(["yesterday", "last night", "gestern", "ayer", "ontem", "ieri", "вчера"], 1),
    **dict.fromkeys(["today", "this morning", "heute", "hoy", "hoje", "oggi", "сегодня"], 0),
    **{"前天": 2, "一昨日": 2, "昨天": 1, "昨日": 1, "어제": 1, "今天": 0, "今日": 0, "오늘": 0},
}
_MONTH = f"(?P<month>{'|'.join(MONTHS + [name[:3] for name in MONTHS])}|sept)"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_UNIT = "(?P<unit>day|weekend|week|month|year)"

Days = tuple[date, date]  # the first, and the one after the last


@dataclass(frozen=True)
class Period:
    """A span of time that includes its start and not its end."""

    start: datetime
    end: datetime


def find_periods(text: str, now: datetime, zone: tzinfo) -> tuple[list[Period], str]:
    """Return the periods that a text names, and the text without them."""
    today = now.astimezone(zone).date()
    periods = []
    for pattern, read in _READERS:
        for found in pattern.finditer(text):
            try:
                days = read(found.groupdict(), today)
            except (ValueError, OverflowError, KeyError):  # such as 31 February
                continue
            periods.append(Period(*(datetime.combine(day, time(), zone) for day in days)))
        text = pattern.sub(" ", text)
    return periods, text


def _calendar(parts: dict[str, str], today: date) -> Days:
    """Read a day, a month or a year. Without a year, it is the latest that has begun."""
    if not (name := parts.get("month")):
        return _months(int(parts["year"]), 1, 12)
    short_names = [month[:3] for month in MONTHS]
    month = int(name) if name.isdigit() else short_names.index(name[:3].lower()) + 1
    day = int(parts.get("day") or 1)
    year = int(parts.get("year") or today.year - ((month, day) > (today.month, today.day)))
    return _days(date(year, month, day), 1) if parts.get("day") else _months(year, month, 1)


def _weekday(parts: dict[str, str], today: date) -> Days:
    back = (today.weekday() - WEEKDAYS.index(parts["weekday"].lower())) % 7
    if parts["last_week"]:
        back = today.weekday() + 7 - WEEKDAYS.index(parts["weekday"].lower())
    return _days(today - timedelta(back or 7), 1)


def _named_day(parts: dict[str, str], today: date) -> Days:
    return _days(today - timedelta(_DAYS_BACK[parts["name"].lower()]), 1)


def _units_back(parts: dict[str, str], today: date) -> Days:
    count = _count(parts["count"])
    monday = today - timedelta(today.weekday(), weeks=count)
    match parts["unit"].lower():
        case "day":
            return _days(today - timedelta(count), 1)
        case "weekend":
            return _days(monday + timedelta(5), 2)
        case "week":
            return _days(monday, 7)
        case "month":
            return _months(today.year, today.month - count, 1)
    return _months(today.year - count, 1, 12)


def _until_today(parts: dict[str, str], today: date) -> Days:
    unit = {"day": 1, "weekend": 7, "week": 7, "month": 31, "year": 366}[parts["unit"].lower()]
    length = _count(parts["count"] or "one") * unit
    return _days(today - timedelta(length), length + 1)


def _count(word: str) -> int:
    words = {"this": 0, "last": 1, "a": 1, "few": 3} | {w: n for n, w in enumerate(_NUMBERS, 1)}
    return int(word) if word.isdigit() else words[word.lower()]


def _days(first: date, count: int) -> Days:
    return first, first + timedelta(count)


def _months(year: int, month: int, count: int) -> Days:
    first, last = (divmod(year * 12 + month - 1 + step, 12) for step in (0, count))
    return date(first[0], first[1] + 1, 1), date(last[0], last[1] + 1, 1)


_COUNT = rf"(?P<count>\d{{1,3}}|a|few|{'|'.join(_NUMBERS)})"
_READERS: list[tuple[re.Pattern[str], Callable[[dict[str, str], date], Days]]] = [
    (re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", re.IGNORECASE), read)
    for pattern, read in [
        (rf"{_YEAR}[-/年](?P<month>\d\d?)[-/月](?P<day>\d\d?)日?", _calendar),
        (rf"{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?", _calendar),
        (rf"{_MONTH}\.? {_DAY}(?:,? ?{_YEAR})?", _calendar),
        (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
        (rf"(?:in|during|last|of|early|late|mid)[ -]{_MONTH}", _calendar),
        (rf"(?:in|during|of) {_YEAR}", _calendar),
        (
            rf"(?<!next )(?:last |on )?(?P<weekday>{'|'.join(WEEKDAYS)})"
            "(?P<last_week> (?:of )?last week)?",
            _weekday,
        ),
        (f"(?P<name>{'|'.join(_DAYS_BACK)})", _named_day),
        (rf"(?:the (?:last|past)|past) (?:{_COUNT} )?{_UNIT}s?(?! of| before)", _until_today),
        (rf"{_COUNT} {_UNIT}s? ago", _units_back),
        (rf"(?<!the )(?P<count>last|this) {_UNIT}", _units_back),
    ]
]
