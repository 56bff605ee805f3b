"""Write "yesterday" as the day it meant, so that a fact stays true."""

import re
from datetime import date, timedelta

from rapport_memory.recall.dates import MONTHS, WEEKDAYS

_ENGLISH_DAYS = {
    "the day before yesterday": -2,
    "the day after tomorrow": 2,
    **dict.fromkeys(["yesterday", "last night"], -1),
    **dict.fromkeys(["today", "tonight", "this morning", "this afternoon", "this evening"], 0),
    "tomorrow": 1,
}
# Not "morgen" or "mañana", which also mean the morning.
_OTHER_DAYS = {
    word: offset
    for offset, words in {
        -2: "vorgestern anteayer avant-hier anteontem позавчера 前天 一昨日",
        -1: "gestern ayer ontem ieri gisteren wczoraj вчера 昨天 昨日 어제",
        0: "heute hoy aujourd'hui hoje oggi vandaag dzisiaj сегодня 今天 今日 오늘",
        1: "demain amanhã domani jutro завтра 明天 明日 내일",
        2: "übermorgen après-demain послезавтра 后天 明後日",
    }.items()
    for word in words.split()
}
_COUNTS = ["a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_COUNT = rf"\d{{1,3}}|one|{'|'.join(_COUNTS)}"
_UNIT = "day|weekend|week|month|year"
_RELATIVE = re.compile(
    rf"""(?<![a-zà-ÿа-я-]) (?P<preposition>(?:since|until|till|by|from|for|before|of)\ )? (?:
        (?P<english>{"|".join(map(re.escape, _ENGLISH_DAYS))})
      | (?P<other>{"|".join(map(re.escape, _OTHER_DAYS))})
      | (?<!the\ )(?<!my\ )(?P<which>last|this|next)\ (?P<named>{_UNIT}|{"|".join(WEEKDAYS)})
      | (?P<roughly>(?:about|around|almost|nearly|over|roughly)\ )?
        (?<![\d.,])(?<!ty\ )(?<!half\ )(?P<ago>{_COUNT})\ (?P<ago_unit>{_UNIT})s?\ ago
      | in\ (?P<ahead>{_COUNT})\ (?P<ahead_unit>{_UNIT})s?
    ) (?![a-zà-ÿа-я]|['’]s)""",
    re.VERBOSE | re.IGNORECASE,
)
_STEPS = {"last": -1, "this": 0, "next": 1}
_PAST = re.compile(r"(?i)\b(?:\w+[^e\W]ed|was|were|did|had|ran|built|wrote|read|lost|made|got)\b")
_TIME_TAKEN = re.compile(rf"{_PAST.pattern}|\b(?:can|could|usually|often)\b")


def resolve_dates(text: str, today: date) -> str:
    """Replace relative dates by calendar ones. `today` is the author's, when they wrote."""

    def resolve(found: re.Match[str]) -> str:
        if found.start() and found[0][0].isupper() and text[found.start() - 2] not in ".!?":
            return found[0]  # part of a name: "USA Today"
        if found["other"]:
            return str(today + timedelta(_OTHER_DAYS.get(found["other"].lower(), 0)))
        if found["ahead"] and _TIME_TAKEN.search(text):  # "I built it in two days"
            return found[0]
        preposition, when = _english(found, today)
        if found["roughly"]:
            return f"{found['preposition'] or ''}around {when}"
        return f"{found['preposition'] or preposition + ' '}{when}"

    return _RELATIVE.sub(resolve, text)


def _english(found: re.Match[str], today: date) -> tuple[str, str]:
    if found["english"]:
        return _shift(today, "day", _ENGLISH_DAYS.get(found["english"].lower(), 0))
    if found["ago"]:
        return _shift(today, found["ago_unit"].lower(), -_count(found["ago"]))
    if found["ahead"]:
        return _shift(today, found["ahead_unit"].lower(), _count(found["ahead"]))
    step, named = _STEPS.get(found["which"].lower(), 0), found["named"].lower()
    if named not in WEEKDAYS:
        return _shift(today, named, step)
    ahead = (WEEKDAYS.index(named) - today.weekday()) % 7
    is_past = step < 0 or (step == 0 and ahead > 0 and _PAST.search(found.string))
    return _shift(today, "day", ahead - 7 if is_past else ahead or 7 * step)


def _shift(today: date, unit: str, count: int) -> tuple[str, str]:
    """Name the day, week, month or year so many away, with the preposition that it takes."""
    monday = today + timedelta(-today.weekday(), weeks=count)
    match unit:
        case "week":
            return "in", f"the week of {_written(monday)}"
        case "weekend":
            return "on", f"the weekend of {_written(monday + timedelta(5))}"
        case "month":
            year, month = divmod(today.year * 12 + today.month - 1 + count, 12)
            return "in", f"{MONTHS[month].title()} {year}"
        case "year":
            return "in", str(today.year + count)
    return "on", _written(today + timedelta(count))


def _count(word: str) -> int:
    if word.isdigit():
        return int(word)
    return _COUNTS.index(word.lower()) + 1 if word.lower() in _COUNTS else 1


def _written(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1].title()} {day.year}"
