"""Features of a text that need no model: flags, chunks for embedding, and hashed terms."""

import re
from collections.abc import Iterable
from enum import IntFlag
from string import punctuation

from rapport_memory.db.candidates import Flags, MessageCandidates
from rapport_memory.db.search_index import TERM_BYTES
from rapport_memory.encryption import Cipher
from rapport_memory.recall.dates import MONTHS, WEEKDAYS
from rapport_memory.recall.terms import STOP_WORDS

# In UTF-8 bytes, which follow tokens in every script better than characters do.
CHUNK_BYTES = 400
REPLY_CHUNK_BYTES = 1000  # the bot writes most of the text, and is asked about least


class TextFlag(IntFlag):
    """What a message's wording shows. The values are stored, in `message_search.traits`."""

    FROM_BOT = 1
    ASKS = 2
    MENTIONS_TIME = 4
    STATES_PREFERENCE = 8
    ABOUT_SELF = 16
    ONLY_ASKS = 32


_PATTERNS = {
    TextFlag.ASKS: re.compile("[?？؟]"),
    TextFlag.MENTIONS_TIME: re.compile(
        r"\b(yesterday|today|tonight|tomorrow|ago|recently|last|next|since|weekend|weeks?|months?"
        rf"|years?|\d{{4}}|{'|'.join(WEEKDAYS + MONTHS)})\b",
        re.IGNORECASE,
    ),
    TextFlag.STATES_PREFERENCE: re.compile(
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


def flags_of(text: str, from_bot: bool) -> TextFlag:
    found = TextFlag(sum(flag for flag, pattern in _PATTERNS.items() if pattern.search(text)))
    if from_bot:
        return found & ~TextFlag.STATES_PREFERENCE | TextFlag.FROM_BOT
    sentences = filter(str.strip, _SENTENCE_END.split(text))
    stated = [each for each in sentences if not _PATTERNS[TextFlag.ASKS].search(each)]
    if not stated:
        return found | TextFlag.ONLY_ASKS
    return found | TextFlag.ABOUT_SELF if any(map(_FIRST_PERSON.search, stated)) else found


def has_flag(messages: MessageCandidates, flag: TextFlag) -> Flags:
    return (messages.traits & flag.value) > 0


def chunks_of(text: str, size: int) -> list[str]:
    """Cut text into chunks of like length, under `size` bytes, between sentences where it can."""
    total = len(text.encode())
    share = total / (total // size + 1)
    chunks, used = [""], 0
    for sentence in _SENTENCE_END.split(text):
        for part in [sentence] if len(sentence.encode()) <= size else _WORD.findall(sentence):
            length = len(part.encode())
            if used and length and (used >= share or used + length > size):
                chunks.append("")
                used = 0
            chunks[-1] += part
            used += length
    return chunks


def content_words(chunk: str) -> str:
    """Drop stop words and repeated words. That embeds in half the time, and loses little."""
    words = (word.lstrip(punctuation).rstrip(_AFTER_A_WORD) for word in chunk.lower().split())
    kept = dict.fromkeys(word for word in words if word and word not in STOP_WORDS)
    return " ".join(kept) or chunk.strip()


def chunk_bytes(from_bot: bool) -> int:
    return REPLY_CHUNK_BYTES if from_bot else CHUNK_BYTES


def hash_terms(cipher: Cipher, terms: Iterable[str]) -> bytes:
    """Hash each distinct term. Sorted, the hashes show nothing of the order of the words."""
    return b"".join(sorted({cipher.keyed_hash(term, TERM_BYTES) for term in terms}))
