"""What Discord refuses: malformed bodies and too many requests."""

import re
import time

from tests.fakes.discord.world import COMPONENTS_V2, ApiError


def require(condition):
    if not condition:
        raise ApiError(400, 50035)


def flatten(components):
    for component in components:
        yield component
        yield from flatten(component.get("components", []))


def label_of(button):
    return button.get("label") or button.get("emoji", {}).get("name", "")


def check_message(text, components, flags, files=()):
    if not (text.strip() or components or files):
        raise ApiError(400, 50006)
    require(len(text) <= 2000)
    everything = list(flatten(components))
    texts = [each["content"] for each in everything if each["type"] == 10]
    if flags & COMPONENTS_V2:
        require(not text and len(everything) <= 40)
        require(all(each.strip() for each in texts) and sum(map(len, texts)) <= 4000)
    else:
        require(not texts and len(components) <= 5)
    require(all(1 <= len(each["components"]) <= 5 for each in everything if each["type"] == 1))
    buttons = [each for each in everything if each["type"] == 2]
    require(all(0 < len(label_of(b)) <= 80 and len(b["custom_id"]) <= 100 for b in buttons))
    require(len({each["custom_id"] for each in buttons}) == len(buttons))


def stored_command(command):
    """Check a command or option, and return it as Discord does: without its empty fields."""
    require(re.fullmatch(r"[-\w]{1,32}", command["name"]) and command["name"].islower())
    require(0 < len(command["description"]) <= 100)
    options = [stored_command(option) for option in command.get("options", [])]
    needed = [option.get("required", False) for option in options]
    require(len(options) <= 25 and needed == sorted(needed, reverse=True))
    require(len({option["name"] for option in options}) == len(options))
    return {key: value for key, value in (command | {"options": options}).items() if value}


class Buckets:
    """Fixed windows, as Discord's rate-limit headers describe them."""

    def __init__(self):
        self._windows = {}

    def take(self, key, limit, seconds):
        """Count a request. Return how many are left, below 0 if refused, and the time to wait."""
        now = time.monotonic()
        used, ends = self._windows.get(key, (0, 0))
        if now >= ends:
            used, ends = 0, now + seconds
        self._windows[key] = used + 1, ends
        return limit - used - 1, round(ends - now + 0.001, 3)
