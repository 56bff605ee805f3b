"""Measuring and trimming text, in any script."""

import re
from math import ceil

_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_PIECES = re.compile(r"[A-Za-z]{1,5}|[0-9]{1,2}|[ \t]{2,8}|[!-~\n]")


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which databases, tokenizers and platforms refuse."""
    return _UNSENDABLE.sub("\ufffd", text)


def count_tokens(text: str) -> int:
    """Estimate tokens from above, for any model and with no tokenizer to download.

    ASCII is counted in pieces as short as tokenizers make them. Other scripts cost a token for
    every two bytes: one for a Cyrillic letter, one and a half for a CJK character.
    """
    other_bytes = len(text.encode(errors="replace")) - len(text.encode("ascii", errors="ignore"))
    return len(_PIECES.findall(text)) + ceil(other_bytes / 2)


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
