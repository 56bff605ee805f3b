"""What the wording of a text shows, with no model: its traits and its pieces."""

import re
from collections.abc import Iterable
from enum import IntFlag
from string import punctuation

from rapport_memory.db.candidates import TERM_BYTES
from rapport_memory.encryption import Cipher
from rapport_memory.recall.dates import MONTHS, WEEKDAYS
from rapport_memory.recall.terms import STOP_WORDS

# In UTF-8 bytes, which follow tokens in every script better than characters do.
PIECE_BYTES = 400
REPLY_PIECE_BYTES = 1000  # the bot writes most of the text, and is asked about least


class Trait(IntFlag):
    FROM_BOT = 1
    ASKS = 2
    TELLS_TIME = 4
    TELLS_TASTE = 8
    TELLS_OF_SELF = 16
    ONLY_ASKS = 32


_PATTERNS = {
    Trait.ASKS: re.compile("[?？؟]"),
    Trait.TELLS_TIME: re.compile(
        r"\b(yesterday|today|tonight|tomorrow|ago|recently|last|next|since|weekend|weeks?|months?"
        rf"|years?|\d{{4}}|{'|'.join(WEEKDAYS + MONTHS)})\b",
        re.IGNORECASE,
    ),
    Trait.TELLS_TASTE: re.compile(
        r"(?<!\bdo )(?<!\bdid )(?<!\bam )(?<!\bwould )"
        r"\bI(['’](m|ve))?( [\w'’]+){0,3} (like|loved?|prefer|hated?|dislike|avoid|enjoy|stand"
        r"|allergic|intolerant|vegan|vegetarian|refuse|never|only|fan)\b|\bmy favou?rite\b",
        re.IGNORECASE,
    ),
}
_SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=[\n。！？])")
_FIRST_PERSON = re.compile(
    r"\b(I|my|we|our|ich|mein\w*|je|mon|soy|mi|eu|я)\b|[我私]", re.IGNORECASE
)
_WORD = re.compile(r"\S{1,25}\s?|\s")
_AFTER_A_WORD = re.sub("[+#]", "", punctuation)  # C++ and C# are not C


def traits_of(text: str, from_bot: bool) -> Trait:
    found = Trait(sum(trait for trait, pattern in _PATTERNS.items() if pattern.search(text)))
    if from_bot:
        return found & ~Trait.TELLS_TASTE | Trait.FROM_BOT
    sentences = filter(str.strip, _SENTENCE_END.split(text))
    stated = [each for each in sentences if not _PATTERNS[Trait.ASKS].search(each)]
    if not stated:
        return found | Trait.ONLY_ASKS
    return found | Trait.TELLS_OF_SELF if any(map(_FIRST_PERSON.search, stated)) else found


def pieces_of(text: str, size: int) -> list[str]:
    """Cut text into pieces of like length, under `size` bytes, between sentences where it can."""
    total = len(text.encode())
    share = total / (total // size + 1)
    pieces, used = [""], 0
    for sentence in _SENTENCE_END.split(text):
        for part in [sentence] if len(sentence.encode()) <= size else _WORD.findall(sentence):
            length = len(part.encode())
            if used and length and (used >= share or used + length > size):
                pieces.append("")
                used = 0
            pieces[-1] += part
            used += length
    return pieces


def gist_of(piece: str) -> str:
    """Keep each word of substance once. That embeds in half the time, and loses little."""
    words = (word.lstrip(punctuation).rstrip(_AFTER_A_WORD) for word in piece.lower().split())
    kept = dict.fromkeys(word for word in words if word and word not in STOP_WORDS)
    return " ".join(kept) or piece.strip()


def piece_bytes(from_bot: bool) -> int:
    return REPLY_PIECE_BYTES if from_bot else PIECE_BYTES


def hash_terms(cipher: Cipher, terms: Iterable[str]) -> bytes:
    """Hash each distinct term. Sorted, the hashes show nothing of the order of the words."""
    return b"".join(sorted({cipher.keyed_hash(term, TERM_BYTES) for term in terms}))
