"""Time zones by their IANA names, such as Europe/Lisbon."""

import re
from functools import cache
from zoneinfo import available_timezones

_NAME = re.compile(r"[A-Za-z]+(?:/[\w+-]+)+|\bUTC\b(?! ?[+−-])", re.ASCII)


@cache
def zone_names() -> dict[str, str]:
    """Map each zone's name in lower case to its proper spelling."""
    return {name.lower(): name for name in sorted(available_timezones()) if _NAME.fullmatch(name)}


def zone_in(text: str) -> str | None:
    """Find the last zone that a text names."""
    named = (zone_names().get(name.lower()) for name in reversed(_NAME.findall(text)))
    return next(filter(None, named), None)
