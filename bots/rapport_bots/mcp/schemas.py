"""Tools' names and JSON Schemas, in a form that every provider takes.

One schema that a provider refuses would cost a turn all of its tools. What is left out here, the
server still checks.
"""

import hashlib
import json
import re
from itertools import count
from typing import Any
from urllib.parse import unquote

from rapport_memory.text import clean

JsonSchema = dict[str, Any]

NAME_LENGTH = 64
MOST_DEPTH, MOST_PARTS = 16, 1_000  # references can repeat a part without end
_TYPES = ("array", "object", "boolean", "integer", "number", "string", "null")
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


def tool_name(server: str, tool: str) -> str:
    """Join the two names. The result is unique, and depends on no other tool."""
    name = f"{server}__{tool}"
    is_plain = re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII) and len(name) <= NAME_LENGTH
    if is_plain and name.index("__") == len(server):
        return name
    return _with_hash(f"{server[:20]}__{tool}", [server, tool])


def argument_name(name: str) -> str:
    """Anthropic refuses names such as `$filter` and `ids[]`."""
    return name if re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) else _with_hash(name, [name])


def _with_hash(name: str, parts: list[str]) -> str:
    plain = re.sub(r"^(?![A-Za-z_])|[^\w-]", "_", name, flags=re.ASCII)
    return (
        f"{plain[: NAME_LENGTH - 9]}_{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]}"
    )


def clipped(text: str, length: int) -> str:
    text = clean(text.strip())
    return text if len(text) <= length else f"{text[:length].rstrip()}…" * bool(length)


def parameters(schema: JsonSchema, description_length: int) -> JsonSchema:
    """Write a tool's input as one object, with no references and no alternatives at its top."""
    top = _Simplifier(schema, description_length).simplify(schema, ("#",))
    properties = dict(top.get("properties", {}))
    for branch in top.get("anyOf", ()):
        for name, each in branch.get("properties", {}).items():
            known = properties.setdefault(name, each)
            if "enum" in known and "enum" in each:  # such as the argument that picks the branch
                properties[name] = known | {"enum": [*dict.fromkeys(known["enum"] + each["enum"])]}
    required = {"required": top["required"]} if "required" in top else {}
    return {"type": "object", "properties": properties} | required


class _Simplifier:
    def __init__(self, root: JsonSchema, description_length: int) -> None:
        self._root, self._description_length, self._parts = root, description_length, count()

    def simplify(self, written: object, path: tuple[str, ...]) -> JsonSchema:
        """`path` has an entry for each level above, and for each reference followed there."""
        if len(path) > MOST_DEPTH or next(self._parts) > MOST_PARTS:
            return {}
        is_top = written is self._root
        schema, path = self._merged(written, (*path, ""))
        listed = schema.get("type")
        types = [each for each in _TYPES if each == listed or each in _list(listed)]
        values = [schema["const"]] if "const" in schema else _list(schema.get("enum"))
        is_text = bool(values) and all(isinstance(each, str) and each for each in values)
        if not types:
            implied = {"object": "properties" in schema, "array": "items" in schema}
            types = [kind for kind, holds in (implied | {"string": is_text}).items() if holds][:1]

        branches = [self._of_type(kind, schema, path) for kind in types if not is_top]
        for branch in branches:
            if is_text and branch["type"] == "string":
                branch["enum"] = values
        others = _list(schema.get("anyOf")) + _list(schema.get("oneOf"))
        alternatives = [self.simplify(each, path) for each in others]
        if is_top:  # `parameters` merges these
            simple = self._of_type("object", schema, path) | {"anyOf": alternatives}
        else:
            flat = [leaf for each in alternatives for leaf in each.get("anyOf", [each])]
            is_typed = bool(flat) and all("type" in each for each in flat)
            simple = _one_of(flat if is_typed and not schema.get("properties") else branches)

        about = schema.get("description")
        notes = [clipped(about, self._description_length) if isinstance(about, str) else ""]
        if values and not is_text:  # Gemini lists only strings, and no empty one
            notes.append(f"One of {json.dumps(values)}.")
        if about := " ".join(filter(None, notes)):
            simple["description"] = about
        if isinstance(schema.get("default"), str | int | float):
            simple["default"] = schema["default"]
        return simple

    def _of_type(self, kind: str, schema: JsonSchema, path: tuple[str, ...]) -> JsonSchema:
        simple: JsonSchema = {"type": kind}
        if kind == "null":
            return simple
        if kind == "array":  # OpenAI and Gemini refuse one without its items
            simple["items"] = self.simplify(schema.get("items"), path)
        elif kind == "object":
            if properties := _dict(schema.get("properties")):
                simple["properties"] = {k: self.simplify(v, path) for k, v in properties.items()}
            else:  # or LangChain would tell Gemini that it is a string
                simple["additionalProperties"] = True
            if required := [name for name in properties if name in _list(schema.get("required"))]:
                simple["required"] = required
        elif kind == "string":
            simple |= {k: schema[k] for k in ("format", "pattern") if type(schema.get(k)) is str}
        return simple | {k: schema[k] for k in _BOUNDS if type(schema.get(k)) in (int, float)}

    def _merged(self, written: object, path: tuple[str, ...]) -> tuple[JsonSchema, tuple[str, ...]]:
        """Fold what `$ref` and `allOf` point at into a schema. A cycle ends in any object."""
        own = _dict(written)
        parts = _list(own.get("allOf"))
        if isinstance(reference := own.get("$ref"), str):
            is_cycle = reference in path or len(path) > 2 * MOST_DEPTH
            parts = [{"type": "object"} if is_cycle else self._target(reference), *parts]
            path = (*path, reference)
        merged: JsonSchema = {}
        resolved = [self._merged(part, path) for part in parts if next(self._parts) <= MOST_PARTS]
        for part in (*(schema for schema, _ in resolved), own):
            properties = _dict(merged.get("properties")) | _dict(part.get("properties"))
            required = _list(merged.get("required")) + _list(part.get("required"))
            merged |= part | ({"properties": properties} if properties else {})
            merged["required"] = required
        return merged, max((path, *(each for _, each in resolved)), key=len)

    def _target(self, reference: str) -> object:
        """Follow a pointer within the schema. Nothing is fetched."""
        start, *steps = unquote(reference).split("/")
        target: object = self._root if start == "#" else {}
        for step in steps:
            keyed = {str(at): each for at, each in enumerate(_list(target))} or _dict(target)
            target = keyed.get(step.replace("~1", "/").replace("~0", "~"))
        return target


def _one_of(branches: list[JsonSchema]) -> JsonSchema:
    if len(branches) < 2:
        return dict(branches[0]) if branches else {}
    # Where Gemini takes only one, LangChain keeps the last, and would lose an array's items.
    return {"anyOf": sorted(branches, key=lambda branch: branch["type"] != "array")}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
