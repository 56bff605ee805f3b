"""The times of reminders, and the grammar that the command reads them in."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rapport_bots.reminders import when
from rapport_memory.errors import RapportError
from rapport_memory.forgetting.corrections import corrected
from rapport_memory.schedule import Schedule

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 3, 26, 14, 0, tzinfo=BERLIN)  # a Friday, two days before the clocks change


def times(schedule, after, count=3):
    found = []
    while len(found) < count and (after := schedule.next_after(after)):
        found.append(f"{after.astimezone(BERLIN):%m-%d %H:%M%z}"[:-2])
    return " ".join(found)


@pytest.mark.parametrize(
    "repeat", [{"unit": "day"}, {"unit": "week", "weekdays": {"sat", "sun", "mon"}}]
)
@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2027-03-27T02:30", "03-27 02:30+01 03-28 03:30+02 03-29 02:30+02"),
        ("2027-10-30T02:30", "10-30 02:30+02 10-31 02:30+02 11-01 02:30+01"),
    ],
)
def test_a_skipped_or_repeated_time_comes_once(repeat, start, expected):
    assert times(Schedule(start=start, zone=BERLIN, **repeat), NOW) == expected


def test_missed_times_are_passed_over_and_short_months_are_not():
    monthly = Schedule(start="2020-01-31T09:00", zone=BERLIN, unit="month")
    after = datetime(2027, 2, 1, tzinfo=UTC)
    assert times(monthly, after) == "02-28 09:00+01 03-31 09:00+02 04-30 09:00+02"


def test_weekdays_go_with_longer_steps():
    def every(**repeat):
        return times(Schedule(start="2027-03-27T09:00", zone=BERLIN, **repeat), NOW)

    fortnightly = every(unit="week", every=2, weekdays={"mon", "thu"})
    assert fortnightly == "03-29 09:00+02 04-01 09:00+02 04-12 09:00+02"
    quarterly = every(unit="month", every=3, weekdays={"fri"}, week=-1)
    assert quarterly == "04-30 09:00+02 07-30 09:00+02 10-29 09:00+02"


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ("On Friday, send invoice 12 to Bo, please", "send invoice 12 to Bo"),
        ("On Monday, send invocie 12 to Bo, please", None),
        ("On Friday, send invocie 13 to Bo, please", None),
        ("On Friday, do nothing about 12, please", None),
        ("On Friday", None),
    ],
)
def test_only_a_typo_in_its_words_is_followed(edited, expected):
    words = "send invocie 12 to Bo"
    assert corrected(words, f"On Friday, {words}, please", edited) == expected


def test_minutes_really_pass_in_the_repeated_hour():
    now = datetime(2027, 10, 31, 0, 50, tzinfo=UTC)
    schedule, *_ = when.read("in 20 minutes: tea", now, BERLIN)
    stored = Schedule.model_validate_json(schedule.model_dump_json())
    assert stored.next_after(now) == now + timedelta(minutes=20)


@pytest.mark.parametrize(
    ("typed", "expected", "is_assumed"),
    [
        ("in 10 minutes", "03-26 14:10+01", False),
        ("me in 1h30m", "03-26 15:30+01", False),
        ("in an hour and 5 mins", "03-26 15:05+01", False),
        ("in 2 days", "03-28 14:00+02", False),
        ("in 48 hours", "03-28 15:00+02", False),
        ("in 1 week at 5pm", "04-02 17:00+02", False),
        ("17:30", "03-26 17:30+01", False),
        ("at 5", "03-27 05:00+01", True),
        ("12am tomorrow", "03-27 00:00+01", False),
        ("on Friday", "04-02 09:00+02", True),
        ("fri at 15:00", "03-26 15:00+01", False),
        ("March 5th at noon", "03-05 12:00+01", False),
        ("2027-04-01 08:15", "04-01 08:15+02", False),
        ("every sunday at 09:00", "03-28 09:00+02 04-04 09:00+02", False),
        ("every Monday, Tues and thursday", "03-29 09:00+02 03-30 09:00+02", True),
        ("every weekday at 4pm", "03-26 16:00+01 03-29 16:00+02", False),
        ("every 2 weeks at 15:00", "03-26 15:00+01 04-09 15:00+02", False),
        ("first Monday of the month at 10am", "04-05 10:00+02 05-03 10:00+02", False),
        ("every 24 hours", "03-27 14:00+01 03-28 15:00+02", False),
    ],
)
def test_the_grammar_reads(typed, expected, is_assumed):
    schedule, text, assumed = when.read(f"{typed}: call Bo at 10:30: now", NOW, BERLIN)
    assert (times(schedule, NOW, 2), bool(assumed)) == (expected, is_assumed)
    assert text == "call Bo at 10:30: now"
    for text in ("read https://example.com:8443/Help:Me", "try a.b:8080", "ship :tada: now"):
        assert when.read(f"{typed} to {text}", NOW, BERLIN)[:2] == (schedule, text)


@pytest.mark.parametrize(
    "typed",
    [
        *("stretch", "in 10 minutes:", ": x", "next friday: x", "3/4: x", "at 25:00: x", "13pm: x"),
        *("30 february: x", "in 2 months: x", "in 999999 weeks: x", "every 5 minutes: x"),
        *("every 0 days: x", "in 1 hour at 5pm: x", "9am EST: x", "every and: x", "0001-01-01: x"),
        *("every monday to friday at 9:30: standup", "every monday to friday:standup"),
    ],
)
def test_the_grammar_refuses(typed):
    with pytest.raises(RapportError):
        when.read(typed, NOW, BERLIN)
