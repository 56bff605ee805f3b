"""A search's filter: what it accepts, and the fields that narrow it with nothing decrypted."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rapport_memory.errors import RapportError

Filter = Mapping[str, Any] | None

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def check_filter(filter: Filter) -> None:
    """Raise `RapportError` for an unknown operator, whether or not there is anything to match."""
    for test in (filter or {}).values():
        if _has_operators(test):
            if not test.keys() <= _OPERATORS.keys():
                raise RapportError(f"A filter takes a value, or one of {', '.join(_OPERATORS)}.")
        elif isinstance(test, Mapping):
            check_filter(test)
        elif isinstance(test, list | tuple):
            check_filter({str(place): each for place, each in enumerate(test)})


def matches_filter(value: Any, filter: Filter) -> bool:
    """Say whether each named field passes its test. A missing field counts as None."""
    if filter is None or not isinstance(value, dict):
        return not filter
    return all(_passes(value.get(name), test) for name, test in filter.items())


def fields_of(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Name each text, number and truth value with its path, so that equal ones are named alike."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from fields_of(inner, (*path, name))
    elif isinstance(value, str | int | float):
        is_whole = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
        yield json.dumps([path, int(value) if is_whole else value])


def fields_required(filter: Filter, path: tuple[str, ...] = ()) -> Iterator[str]:
    """List some of the `fields_of` any value that matches a filter."""
    for name, test in (filter or {}).items():
        if _has_operators(test):
            yield from fields_of(test.get("$eq"), (*path, name))
        elif isinstance(test, Mapping):
            yield from fields_required(test, (*path, name))
        else:
            yield from fields_of(test, (*path, name))


def _passes(found: Any, test: Any) -> bool:
    if _has_operators(test):
        try:
            return all(_OPERATORS[name](found, wanted) for name, wanted in test.items())
        except TypeError:  # a missing field, or one of another type, has no order
            return False
    if isinstance(test, Mapping):
        return isinstance(found, dict) and matches_filter(found, test)
    if isinstance(test, list | tuple):
        return (
            isinstance(found, list) and len(found) == len(test) and all(map(_passes, found, test))
        )
    return bool(found == test)


def _has_operators(test: Any) -> bool:
    return isinstance(test, Mapping) and any(str(name).startswith("$") for name in test)
