from datetime import date

import pytest

from rapport_memory.learning.dates import resolve_dates

TUESDAY = date(2026, 3, 3)


@pytest.mark.parametrize(
    ("text", "resolved"),
    [
        ("The dentist was yesterday", "The dentist was on 2 March 2026"),
        ("I fly the day after tomorrow", "I fly on 5 March 2026"),
        ("I've been ill since last Friday", "I've been ill since 27 February 2026"),
        ("My exam is next Tuesday", "My exam is on 10 March 2026"),
        ("My exam is this Friday", "My exam is on 6 March 2026"),
        ("I moved three months ago", "I moved in December 2025"),
        ("I moved about a year ago", "I moved around 2025"),
        ("I start in 2 weeks", "I start in the week of 16 March 2026"),
        ("I ran last weekend", "I ran on the weekend of 28 February 2026"),
        ("Ich war gestern beim Arzt", "Ich war 2026-03-02 beim Arzt"),
        ("我昨天搬家了", "我2026-03-02搬家了"),
    ],
)
def test_a_relative_date_becomes_the_date_that_it_meant(text, resolved):
    assert resolve_dates(text, TUESDAY) == resolved


@pytest.mark.parametrize(
    "text",
    [
        "I built it in two days",
        "I can read a novel in a day",
        "I get paid in the last week of the month",
        "I swim every Friday",
        "I am a lawyer and a player",
        "I write for USA Today",
        "I love Tomorrow Never Dies",
        "I quit twenty two years ago",
        "I quit 1.5 years ago",
        "I left half a year ago",
    ],
)
def test_other_words_of_time_stay(text):
    assert resolve_dates(text, TUESDAY) == text
