"""Validate a fact that its owner typed, as with `/memory remember`, to be stored as written."""

from rapport_memory.errors import RapportError
from rapport_memory.learning.slots import kind_of, slot_of
from rapport_memory.learning.statements import MAX_FACT_CHARACTERS, Statement
from rapport_memory.records import Fact, FactKind
from rapport_memory.secrets import find_secrets


def dictated(text: str, replaces: Fact | None, kind: FactKind | None) -> Statement:
    if not text:
        raise RapportError("There is nothing to remember. Write the fact after the command.")
    if len(text) > MAX_FACT_CHARACTERS:
        raise RapportError(
            f"A fact holds at most {MAX_FACT_CHARACTERS} characters. Split it into shorter ones."
        )
    if find_secrets(text):
        raise RapportError(
            "That looks like a password or a key, which is never remembered. Leave it out."
        )
    if replaces:
        return Statement(text, text, replaces.kind, replaces.slot, 1, replaces.pinned)
    if kind is FactKind.NOTE:
        return Statement(text, text, kind, None, 1, pinned=True)
    slot = slot_of(text)
    return Statement(text, text, kind or kind_of(text, slot), slot, 1)
