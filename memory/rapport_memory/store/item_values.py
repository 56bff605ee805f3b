"""What an item may hold, and how it reads to a person."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from rapport_memory.db.store_items import Namespace, NewItem
from rapport_memory.errors import RapportError
from rapport_memory.recall.item_index import chunks_at
from rapport_memory.recall.terms import roots_of, terms_of
from rapport_memory.store.filters import fields_of
from rapport_memory.store.values import MAX_KEY_CHARACTERS, check_key
from rapport_memory.text import clean

MAX_LABELS = 20
MAX_VALUE_CHARACTERS = 200_000
MAX_NESTING = 50  # an import reads 64 levels
MAX_PATHS = 100
MAX_CHUNKS = 1_000
MAX_TTL_MINUTES = 100 * 365 * 24 * 60


def new_item(
    namespace: Namespace, key: str, value: Any, paths: Sequence[str], minutes: float | None
) -> NewItem:
    """Check an item, or raise `RapportError`. Its value becomes what JSON gives back."""
    check_key(key)
    if len(namespace) > MAX_LABELS or not all(map(_is_plain, namespace)):
        raise RapportError(
            f"A namespace has at most {MAX_LABELS} labels, each plain text of at most "
            f"{MAX_KEY_CHARACTERS} characters."
        )
    if (
        not isinstance(paths, list | tuple)
        or len(paths) > MAX_PATHS
        or not all(map(_is_plain, paths))
    ):
        raise RapportError(f'"index" is False, or a list of at most {MAX_PATHS} paths.')
    if minutes is not None and not (
        isinstance(minutes, int | float) and 0 < minutes <= MAX_TTL_MINUTES
    ):
        raise RapportError('"ttl" is in minutes: above 0, and up to 100 years. None sets no limit.')
    value = _through_json(value)
    if len(chunks := chunks_at(value, paths)) > MAX_CHUNKS:
        raise RapportError(f'An item indexes at most {MAX_CHUNKS:,} texts. Narrow its "index".')
    ttl = timedelta(minutes=minutes) if minutes else None
    terms = search_terms("\n".join(chunks))
    return NewItem(
        namespace, key, value, list(paths), ttl, {*fields_of(value)}, terms, bool(chunks)
    )


def search_terms(text: str) -> set[str]:
    return {*terms_of(text), *roots_of(text)}


def in_words(value: Any) -> str:
    """Write a value without JSON's punctuation, as in "city: Porto; pets: cat; dog"."""
    return clean("; ".join(_phrases(value, ""))) or json.dumps(value)


def _phrases(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for place, (inner_name, inner) in enumerate(value.items()):
            outer = "" if place or name.endswith(f"{inner_name}: ") else name
            yield from _phrases(inner, f"{outer}{inner_name}: ")
    elif isinstance(value, list) and value:
        for place, inner in enumerate(value):
            yield from _phrases(inner, "" if place else name)
    else:
        yield name + (value if isinstance(value, str) else json.dumps(value))


def _is_plain(text: object) -> bool:
    return isinstance(text, str) and len(text) <= MAX_KEY_CHARACTERS and text == clean(text)


def _through_json(value: Any) -> Any:
    too_deep = RapportError(f"A value is nested at most {MAX_NESTING} levels deep. Flatten it.")
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_as_dict)
        if len(text) > MAX_VALUE_CHARACTERS:
            raise RapportError(
                f"A value holds at most {MAX_VALUE_CHARACTERS:,} characters of JSON. Split it."
            )
        value = json.loads(text.encode())
    except RecursionError:
        raise too_deep from None
    except (TypeError, ValueError):
        raise RapportError(
            "A value must be JSON: dicts, lists, Unicode text, finite numbers, booleans and None. "
            "Convert the rest first."
        ) from None
    level = [value]
    for _ in range(MAX_NESTING):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [x for each in nested for x in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise too_deep
    return value


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError
    return dict(value)
