"""Cut a section of a file into passages, each short enough to be recalled whole."""

from collections.abc import Iterator
from itertools import pairwise

from rapport_bots.files.sections import Section
from rapport_memory.files import NewPassage
from rapport_memory.secrets import find_secrets

PASSAGE_BYTES = 900  # of UTF-8, which follows tokens in every script better than characters do
_CUE_CHARACTERS = 40
_BREAKS = ("\n\n", "\n", ". ", "。", " ")  # the best first


def passages_of(section: Section) -> Iterator[NewPassage]:
    """Yield at least one passage. Joined, their texts are the section's."""
    text, secrets = section.text, iter(find_secrets(section.text))
    secret, began_in_secret = next(secrets, None), False
    for start, end in pairwise([0, *_ends(text)]):
        while secret and secret[1] <= end:
            secret = next(secrets, None)
        ends_in_secret = secret is not None and _is_parted(text, secret[0], end)
        image = None if start else section.image
        yield NewPassage(section.place, text[start:end], image, began_in_secret or ends_in_secret)
        began_in_secret = ends_in_secret


def _is_parted(text: str, secret_start: int, cut: int) -> bool:
    """Say whether a cut falls in a secret, or after the words on its line that introduce it."""
    return secret_start - _CUE_CHARACTERS < cut and "\n" not in text[cut - 1 : secret_start]


def _ends(text: str) -> Iterator[int]:
    start = 0
    while True:
        fitting = text[start : start + PASSAGE_BYTES].encode()[:PASSAGE_BYTES]
        piece = fitting.decode(errors="ignore")
        if start + len(piece) == len(text):
            yield len(text)
            return
        breaks = (piece.rfind(each, len(piece) // 3) + len(each) for each in _BREAKS)
        start += next((end for end in breaks if end > len(piece) // 3), len(piece))
        yield start
