"""A fact that its owner typed, as with `/memory remember`, to be stored as written."""

from collections.abc import Sequence
from dataclasses import replace

from rapport_memory.errors import RapportError
from rapport_memory.learning.statements import LABELS, MAX_FACT_CHARACTERS, Statement
from rapport_memory.learning.verbatim import label_by_wording
from rapport_memory.records import FactKind, Slot
from rapport_memory.secrets import find_secrets
from rapport_memory.zones import zone_in


def dictated(text: str) -> Statement:
    """Make a statement of typed words, or raise `RapportError` with what to change.

    It is labelled by its wording, which stands unless a model reads it.
    """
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
    return Statement(text, text, *LABELS[label_by_wording(text)])


def labelled(typed: Statement, found: Sequence[Statement]) -> Statement:
    """Give typed words the labels of the facts that a model found in them.

    Words that hold several facts stay an ordinary one, or a new city would hide the rest.
    """
    typed = replace(typed, english=" ".join(filter(None, (each.english for each in found))))
    if len({(each.kind, each.slot, each.ends_on) for each in found}) != 1:
        return replace(typed, kind=FactKind.FACT, slot=None)
    kind, slot = found[0].kind, found[0].slot
    return replace(
        typed,
        kind=FactKind.FACT if kind is FactKind.TEAM else kind,  # dictation is private
        slot=None if slot is Slot.TIME_ZONE and not zone_in(typed.text) else slot,
        ends_on=found[0].ends_on,
    )
