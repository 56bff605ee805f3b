"""Phrases that several cards share."""

import re

from rapport_bots.registry import traits_of
from rapport_memory.forgetting import ErasedCounts
from rapport_memory.records import Account
from rapport_memory.refs import Platform
from rapport_memory.secrets import mask_secrets

EXCERPT_CHARACTERS = 280
NUMBER = r"#?[0-9]{1,18}"


def pluralize(count: int, one: str, many: str = "") -> str:
    """Write a count with its noun, as in "1 fact" or "1,200 facts"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def join_with_and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def erased_in_words(erased: ErasedCounts) -> str:
    parts = [
        (erased.facts, pluralize(erased.facts, "fact")),
        (erased.messages, pluralize(erased.messages, "message")),
        (erased.redacted, f"part of {pluralize(erased.redacted, 'message')}"),
        (erased.reminders, pluralize(erased.reminders, "reminder")),
        (erased.items, pluralize(erased.items, "saved item")),
        (erased.files, f"what I kept from {pluralize(erased.files, 'file')}"),
        (erased.replies, f"{pluralize(erased.replies, 'reply', 'replies')} of mine"),
        (
            erased.redacted_replies,
            f"part of {pluralize(erased.redacted_replies, 'reply', 'replies')} of mine",
        ),
    ]
    words = join_with_and([phrase for count, phrase in parts if count]) or "nothing"
    if erased.to_others:
        words += f", including {pluralize(erased.to_others, 'reply', 'replies')} to other people"
    if erased.relearned:
        words += (
            f". I learn {pluralize(erased.relearned, 'other fact')} anew without those words, "
            "and any that was shared by itself needs sharing again"
        )
    return words


def excerpt(text: str, length: int = EXCERPT_CHARACTERS) -> str:
    """Shorten text to one line, with secrets masked."""
    line = " ".join(mask_secrets(text).split())
    return line if len(line) <= length else line[: length - 1] + "…"


def space_word(platform: Platform) -> str:
    return traits_of(platform).space_noun


def account_in_words(account: Account) -> str:
    return f"{account.ref.platform.capitalize()} account {account.name}"


def numbers_in(text: str) -> list[int]:
    """Read "3", "#3" or "3, 5". Anything else holds no numbers."""
    parts = text.replace(",", " ").split()
    if all(re.fullmatch(NUMBER, part) for part in parts):
        return [int(part.removeprefix("#")) for part in parts]
    return []


def ranges_in(text: str) -> list[range]:
    """Read numbers and ranges of them, as in "3, 10-20" or "10 to 20". Anything else holds none."""
    parts = re.sub(r"\s*(?:[-–—]|\.\.|\bto\b)\s*", "-", text).replace(",", " ").split()
    ends = [numbers_in(part.replace("-", " ", 1)) for part in parts]
    if all(each and each[0] <= each[-1] for each in ends) and not any(
        part.startswith("-") or part.endswith("-") for part in parts
    ):
        return [range(each[0], each[-1] + 1) for each in ends]
    return []
