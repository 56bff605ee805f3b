"""Messages and facts as the store's keys and values."""

import re
from collections.abc import Mapping
from datetime import UTC
from typing import Any

from rapport_memory.errors import RapportError
from rapport_memory.records import Fact, Message
from rapport_memory.secrets import mask_secrets
from rapport_memory.text import clean

Value = dict[str, Any]

RESERVED_PREFIX = "rapport:"  # of the keys of items that were not put under one
MAX_KEY_CHARACTERS = 500


def default_key(memory: Fact | Message) -> str:
    """Name a fact after its topic, so that the key outlasts a correction."""
    if isinstance(memory, Fact):
        return f"{RESERVED_PREFIX}fact:{memory.topic}"
    return f"{RESERVED_PREFIX}message:{memory.id}"


def id_in(key: str, kind: str) -> int | None:
    """Read the number in a key that `default_key` made for this kind, or return None."""
    found = re.fullmatch(f"{RESERVED_PREFIX}{kind}:([0-9]{{1,18}})", key)
    return int(found[1]) if found else None


def value_of(memory: Fact | Message) -> Value:
    value = {
        "text": mask_secrets(memory.text),
        "date": memory.said_at.astimezone(UTC).isoformat(timespec="seconds"),
        "speaker": memory.speaker,
    }
    if isinstance(memory, Message):
        if memory.from_bot:
            return value | {"kind": "reply", "speaker": "assistant", "thread": memory.thread_id}
        return value | {"kind": "message", "thread": memory.thread_id}
    return value | {
        "kind": memory.kind.value,
        "slot": memory.slot and memory.slot.value,
        "quote": mask_secrets(memory.quote),
        "confidence": round(memory.confidence, 6),
        "pinned": memory.pinned,
        **({"ends_on": str(memory.ends_on)} if memory.ends_on else {}),
    }


def validated_text(key: str, value: Mapping[str, Any], existing: Value, *settable: str) -> str:
    """Check a key and value for `put`, and return the value's text.

    Raise `RapportError` for any other field that is neither `settable` nor the same as in the
    `existing` value, since it could not be given back.
    """
    text = value.get("text")
    if not isinstance(text, str) or not text:
        raise RapportError(
            'A value needs a "text". Write it as {"text": "I live in Porto"}, or use a namespace '
            'other than (user, "facts") and (user, "episodes"), which hold nothing else.'
        )
    if text != clean(text).strip():
        raise RapportError('"text" has a NUL, a lone surrogate or space at an end. Remove it.')
    others = set(value) - {"text", *settable}
    if any(name not in existing or value[name] != existing[name] for name in others):
        kept = " and ".join(f'"{name}"' for name in ("text", *settable))
        raise RapportError(f"Only {kept} can be put here. Write the rest into the text.")
    check_key(key)
    if key.startswith(RESERVED_PREFIX) and not existing:
        raise RapportError(f'Keys that start with "{RESERVED_PREFIX}" are taken. Choose another.')
    return text


def check_key(key: str) -> None:
    if not isinstance(key, str) or len(key) > MAX_KEY_CHARACTERS or key != clean(key):
        raise RapportError(f"A key is plain text of at most {MAX_KEY_CHARACTERS} characters.")
