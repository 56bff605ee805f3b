"""When a reminder is due.

APScheduler's triggers count on the wall clock, and the zone is applied afterwards. Given the zone
themselves, its calendar trigger drops a day whose time the clocks skip, and its cron trigger fires
twice in the hour that they repeat.
"""

from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from typing import Literal, Self, get_args
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.calendarinterval import CalendarIntervalTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger
from pydantic import BaseModel, Field, NaiveDatetime, model_validator

Unit = Literal["hour", "day", "week", "month", "year"]
# Names, because APScheduler's day 0 is Monday and cron's is Sunday.
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
WEEKS = {1: "first", 2: "second", 3: "third", 4: "fourth", -1: "last"}  # of a month
MOST_STEPS = 100
YEARS = range(2000, 2200)


class Schedule(BaseModel, frozen=True):
    """A time that the clocks skip comes as much later as they jumped. A repeated one comes once."""

    start: NaiveDatetime  # on the zone's clock. With `weekdays`: the time, and the earliest day.
    zone: ZoneInfo
    unit: Unit | None = None  # None: once
    every: int = Field(default=1, ge=1, le=MOST_STEPS)
    weekdays: frozenset[Weekday] = frozenset()
    week: int = 0  # one of `WEEKS`: a monthly one falls on that occurrence of its one weekday
    fold: int = Field(default=0, ge=0, le=1)  # 1: `start` is in the second of two equal hours

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.start.year not in YEARS:
            raise ValueError("the year is out of range")
        if self.week and (self.unit, len(self.weekdays), self.week in WEEKS) != ("month", 1, True):
            raise ValueError("`week` is 1 to 4 or -1, and goes with one weekday, repeated by month")
        if self.weekdays and not (self.week or self.unit == "week"):
            raise ValueError("weekdays go with a repeat by week, or by month with `week`")
        return self

    def next_after(self, moment: datetime) -> datetime | None:
        """Give the first time after a moment, in UTC, however many have passed."""
        moment, first = moment.astimezone(UTC), self._on_the_clock(self.start, self.fold)
        if self.unit is None:
            return first if first > moment else None
        if self.unit == "hour":  # hours that really pass
            trigger = IntervalTrigger(hours=self.every, start_date=first, timezone=UTC)
            due: datetime = trigger.get_next_fire_time(None, moment + timedelta(milliseconds=1))
            return due
        return next(due for due in map(self._on_the_clock, self._wall_times()) if due > moment)

    def in_words(self) -> str:
        """Say how it repeats, as in "every Monday at 09:00". One that does not has no words."""
        start, unit = self.start, self.unit
        if unit is None:
            return ""
        period = f"every {unit}" if self.every == 1 else f"every {self.every} {unit}s"
        if unit == "hour":
            return period
        if unit == "week":
            chosen = self.weekdays or {WEEKDAYS[start.weekday()]}
            *rest, last = (DAY_NAMES[n] for n, day in enumerate(WEEKDAYS) if day in chosen)
            days = f"{', '.join(rest)} and {last}" if rest else last
            days = "weekday" if chosen == set(WEEKDAYS[:5]) else days
            period = f"every {days}" if self.every == 1 else f"{period} on {days}"
        elif self.week:
            [day] = self.weekdays
            period += f" on the {WEEKS[self.week]} {DAY_NAMES[WEEKDAYS.index(day)]}"
        elif unit == "month":
            period += f" on day {start.day}" + " (or its last)" * (start.day > 28)
        elif unit == "year":
            period += f" on {start.day} {start:%B}"
        return f"{period} at {start:%H:%M}"

    def _on_the_clock(self, wall: datetime, fold: int = 0) -> datetime:
        return wall.replace(tzinfo=self.zone, fold=fold).astimezone(UTC)

    def _wall_times(self) -> Iterator[datetime]:
        start = self.start.replace(tzinfo=UTC)
        clock = {"hour": start.hour, "minute": start.minute, "second": start.second}
        if self.weekdays:
            days = ",".join(self.weekdays)
            nth = {1: "1st", 2: "2nd", 3: "3rd", 4: "4th", -1: "last"}.get(self.week)
            which = {"day": f"{nth} {days}"} if nth else {"day_of_week": days}
            times = _times(CronTrigger(start_date=start, timezone=UTC, **which, **clock), start)
            periods = groupby(times, lambda wall: wall.month if nth else wall.isocalendar().week)
            return (wall for _, walls in islice(periods, 0, None, self.every) for wall in walls)
        by_month = self.unit in ("month", "year")  # counted from the 1st, which every month has
        first = start.date().replace(day=1) if by_month else start.date()
        step = {f"{self.unit}s": self.every}
        trigger = CalendarIntervalTrigger(start_date=first, timezone=UTC, **step, **clock)
        return (_on_day(wall, start.day) if by_month else wall for wall in _times(trigger, start))


def _times(trigger: BaseTrigger, start: datetime) -> Iterator[datetime]:
    wall = None
    while wall := trigger.get_next_fire_time(wall, wall + timedelta(hours=1) if wall else start):
        yield wall


def _on_day(wall: datetime, day: int) -> datetime:
    return wall.replace(day=min(day, monthrange(wall.year, wall.month)[1]))
