"""Made-up words, each used once, and the sentences that carry them."""

import re
from itertools import product

from tests.privacy.ledger import Sentence

_MARKER = re.compile("zq[bcdfghj]{4}k")  # no stemmer shortens one, and none begins another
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
        self._unused = (f"Zq{''.join(letters)}k" for letters in product("bcdfghj", repeat=4))
        self.made = []

    def about(self, subject):
        return self._make(f"{_STARTS[subject]} {next(self._unused)}", subject)

    def chatter(self):
        return self._make(f"The parcel to collect live says {next(self._unused)}")

    def _make(self, text, subject=""):
        self.made.append(Sentence(text, frozenset(markers_in(text)), subject))
        return self.made[-1]
