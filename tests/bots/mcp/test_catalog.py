import json
import re
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from jsonschema import Draft202012Validator
from langchain_core.messages import HumanMessage

from rapport_bots.mcp.approval import shown_arguments
from rapport_bots.mcp.catalog import Allowance, Catalog
from rapport_bots.mcp.schemas import parameters, tool_name
from rapport_bots.mcp.server import ListedTool
from rapport_memory.text import count_tokens
from rapport_service.checks.models import unmetered_models
from tests.fakes.model import APIS
from tests.running import settings_from

TEXT, NULL = {"type": "string"}, {"type": "null"}
NODE = {"type": "object", "properties": {"children": {"items": {"$ref": "#/$defs/Node"}}}}
SCHEMAS = [
    {"type": "object"},
    {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {}, "required": ["gone"]},
    {
        "$defs": {"Node": NODE},
        "properties": {"tree": {"$ref": "#/$defs/Node"}, "me": {"$ref": "#"}},
    },
    {"$defs": {"Node": NODE}, "$ref": "#/$defs/Node"},
    {"properties": {"a": TEXT, "b": {"$ref": "#/properties/a"}, "c": {"$ref": "#/nowhere"}}},
    {"properties": {"due": {"anyOf": [TEXT, NULL], "default": None}, "n": {"enum": [1, 2, None]}}},
    {"properties": {"ids": {"type": ["array", "null"]}, "any": True, "s": {"enum": ["", "a"]}}},
    {"properties": {"pair": {"type": "array", "items": [TEXT, TEXT]}, "map": {"type": "object"}}},
    {"properties": {"rows": {"items": {"oneOf": [TEXT, {"type": "array", "items": TEXT}]}}}},
    {"properties": {"$filter": TEXT, "ids[]": TEXT}, "required": ["$filter"]},
    {"oneOf": [{"properties": {"do": {"const": name}, name: TEXT}} for name in ("add", "drop")]},
    {"allOf": [{"properties": {name: TEXT}, "required": [name]} for name in "ab"]},
    {"properties": {"n": {"type": "number", "exclusiveMinimum": True, "required": True}}},
]


def server(name, count=1, description="Does its job.", schemas=SCHEMAS):
    listed = [
        ListedTool(f"tool{n}", description, schemas[n % len(schemas)], False) for n in range(count)
    ]
    return SimpleNamespace(name=name, tools=listed, fault="")


def select(*servers, tools=112, tokens=60_000):
    return Catalog(servers, (), lambda: Allowance(tools, tokens)).select()


def test_names_are_valid_and_unique():
    pairs = [("a", "b__c"), ("a__b", "c"), ("a_", "_b"), ("a", "__b"), ("a b", "c"), ("a.b", "c")]
    pairs += [
        ("1password", "get"),
        ("検索", "検索"),
        ("検", "索"),
        ("a", "x" * 90),
        ("a", "x" * 91),
    ]
    names = {tool_name(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in names)
    assert tool_name("my-git", "git_log") == "my-git__git_log"


def test_a_simplified_schema_keeps_its_meaning():
    assert parameters(SCHEMAS[4], 99)["properties"] == {"a": TEXT, "b": TEXT, "c": {}}
    assert parameters(SCHEMAS[5], 99)["properties"] == {
        "due": {"anyOf": [TEXT, NULL]},
        "n": {"description": "One of [1, 2, null]."},
    }
    either = {"do": TEXT | {"enum": ["add", "drop"]}, "add": TEXT, "drop": TEXT}
    assert parameters(SCHEMAS[10], 99) == {"type": "object", "properties": either}
    assert parameters(SCHEMAS[11], 99)["required"] == ["a", "b"]
    [(tool, schema)] = select(server("s", schemas=[SCHEMAS[9]])).offered
    [renamed] = schema["function"]["parameters"]["required"]
    assert tool.own_arguments({renamed: "x"}) == {"$filter": "x"}


def test_references_that_multiply_stay_small():
    levels = {
        f"L{n}": {"properties": {key: {"$ref": f"#/$defs/L{n + 1}"} for key in "abcdefgh"}}
        for n in range(30)
    }
    assert len(json.dumps(parameters({"$defs": levels, "$ref": "#/$defs/L0"}, 99))) < 100_000


@pytest.mark.parametrize("api", APIS)
async def test_sixty_tools_reach_every_provider(api, model, monkeypatch):
    monkeypatch.setattr("rapport_memory.models.providers.OPENAI_URL", model.url)
    schemas = [schema for _, schema in select(server("one", 30), server("two", 30)).offered]
    async with AsyncExitStack() as stack:
        chat, _ = await stack.enter_async_context(unmetered_models(settings_from(model.serve(api))))
        await chat.answer([HumanMessage("Hi")], None, print, schemas)
    request = model.prompts[-1]
    assert len({each["name"] for each in request.having("name") if "__" in each["name"]}) == 60
    assert not any(map(request.having, ("$ref", "oneOf", "allOf", "$filter")))
    arrays = [each for each in request.having("type") if each["type"] in ("array", "ARRAY")]
    assert arrays and all("items" in each for each in arrays)
    for schema in schemas[: len(SCHEMAS)]:
        Draft202012Validator.check_schema(taken := schema["function"]["parameters"])
        assert taken.keys() <= {"type", "properties", "required"}


def test_descriptions_shrink_before_tools_go_and_a_small_server_keeps_its_own():
    big, small = server("big", 60, "Word after word. " * 3_000), server("small", 2)
    fitted = select(big, small, tokens=13_000)
    assert (len(fitted.offered), fitted.is_shortened) == (62, True)
    assert count_tokens(json.dumps([schema for _, schema in fitted.offered])) <= 13_000
    for tight in (select(big, small, tokens=3_000), select(big, small, tools=10)):
        assert len(tight.offered) + len(tight.left_out) == 62
        assert {tool.server.name for tool in tight.left_out} == {"big"}


def test_what_is_shown_hides_nothing():
    arguments = {"to": "ana\u202e\u200b\U000e0041\ufe01", "body": 'Olá\n"x": 1'}
    shown = shown_arguments(json.dumps(arguments))
    assert json.loads(shown) == arguments
    assert shown.replace("á", "").isascii() and len(shown.splitlines()) == 4
