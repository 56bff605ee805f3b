"""Measuring and trimming text, in any script."""

import json
import re
from math import ceil
from string import ascii_letters, digits, punctuation

_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_FENCE = re.compile(r"^( *)(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)
# A text's shape has a byte for the kind of each of its own, and `.` for a whole token.
_KINDS = {ascii_letters: "a", digits: "0", " \t": " ", f"{punctuation}\n": "."}
_SHAPES = bytes(
    ord(next((kind for own, kind in _KINDS.items() if chr(byte) in own), "?"))
    for byte in range(256)
)
_PIECES = [
    kind * length
    for kind, longest, shortest in ((b"a", 5, 1), (b"0", 2, 1), (b" ", 8, 2))
    for length in range(longest, shortest - 1, -1)
]


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which databases, tokenizers and platforms refuse."""
    return _UNSENDABLE.sub("\ufffd", text)


def unescaped(text: str) -> str:
    """Read JSON's escapes as the characters that they stand for, so that words can be found."""
    return _ESCAPES.sub(lambda found: clean(json.loads(f'"{found[0]}"')), text)


def count_tokens(text: str) -> int:
    """Estimate tokens from above, for any model and with no tokenizer to download.

    ASCII is counted in pieces as short as tokenizers make them. Other scripts cost a token for
    every two bytes: one for a Cyrillic letter, one and a half for a CJK character.
    """
    encoded = text.encode(errors="surrogatepass")
    shape = encoded.translate(_SHAPES)
    for piece in _PIECES:  # several times as fast as a regular expression
        shape = shape.replace(piece, b".")
    return shape.count(b".") + ceil((len(encoded) - len(text.encode("ascii", "ignore"))) / 2)


def close_fence(markdown: str) -> str:
    """End a code block that was left open, so that what is added after it reads as text."""
    opening = ""
    for indent, fence, rest in _FENCE.findall(markdown):
        if not opening:
            opening = indent + fence
        elif fence.startswith(opening.lstrip()) and not rest.strip():
            opening = ""
    return f"{markdown}\n{opening}" if opening else markdown


def shorten(text: str, tokens: int) -> str:
    """Fit text into a number of tokens, keeping its start and its end."""
    if len(text) <= tokens and text.isascii():
        return text
    gap = " […] "
    keep = min(len(text), tokens * 8)
    short = text
    while (cost := count_tokens(short)) > tokens:
        keep = min(keep - 1, int(len(short) * tokens / cost))
        if keep < 3:
            return ""
        short = text[: keep - keep // 3] + gap + text[-(keep // 3) :]
    return short
