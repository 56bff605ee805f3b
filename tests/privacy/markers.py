"""Made-up words, each used once, and the sentences that carry them."""

import re
from itertools import product

from tests.privacy.words import Sentence

_MARKER = re.compile("zq[bcdfghj]{4}k")  # no stemmer shortens one, and none begins another
_MARKERS = [f"Zq{''.join(letters)}k" for letters in product("bcdfghj", repeat=4)]
_STARTS = {
    "city": "I live in",
    "hobby": "I collect",
    "preference": "I love to collect",
    "team": "We collect",
    "echo": "I too collect",  # its fact is worded with a marker from an earlier message
}

# Words that all sentences share, so that each question recalls whatever it is allowed to.
SUBJECTS = "collect live parcel"
LONG = Sentence("So it is and so it was, " * 90 + "so be it", frozenset())


def markers_in(text):
    return set(_MARKER.findall(text.lower()))


def gist_of(text):
    """Give a fact's own marker, which comes before any that it borrowed."""
    return next(iter(_MARKER.findall(text.lower())), "")


class Sentences:
    def __init__(self):
        self.made = []

    @property
    def next_marker(self):
        return _MARKERS[len(self.made)]

    def about(self, subject):
        return self._make(f"{_STARTS[subject]} {self.next_marker}", subject)

    def chatter(self):
        return self._make(f"The parcel to collect live says {self.next_marker}")

    def _make(self, text, subject=""):
        self.made.append(Sentence(text, frozenset(markers_in(text)), subject))
        return self.made[-1]
