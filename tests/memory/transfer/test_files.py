"""Files as people save them, broken ones, and the limits. No database is needed to read."""

import io
import json
from contextlib import suppress
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_STORED, ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rapport_memory.errors import RapportError
from rapport_memory.transfer import json_stream, limits
from rapport_memory.transfer.reader import batches
from rapport_memory.transfer.request import ImportRequest
from tests.memory.transfer.conftest import jsonl, line

LINES = [line("1", "Café at\u2028nine 🐝"), line("2", "我对花生过敏")]
CLEAN = jsonl(*LINES)
GOOD = jsonl(line("0", "fine"))


def zipped(members, method=ZIP_DEFLATED):
    packed = io.BytesIO()
    with ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


async def read(source):
    request = ImportRequest(None, "dm", learn=False, by_operator=True)
    return [entry async for batch in batches(source, request) for entry in batch]


SAVED = {
    "bom": b"\xef\xbb\xbf" + CLEAN,
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "cr": CLEAN.replace(b"\n", b"\r"),
    "utf-16": CLEAN.decode().encode("utf-16"),
    "no last newline": CLEAN.rstrip(),
    "blank lines": b"\n \n" + CLEAN.replace(b"\n", b"\n\n"),
    "joined with cat": b"".join(b"\xef\xbb\xbf" + jsonl(each) for each in LINES),
    "an indented array": json.dumps(LINES, indent=2).encode(),
    "zipped on a Mac": zipped({"a/chat.jsonl": CLEAN, "__MACOSX/a/._chat.jsonl": b"\0\5"}),
    "indented objects": "\r\n".join(json.dumps(each, indent=2) for each in LINES).encode("utf-16"),
    "zipped under any name": zipped({"chat.txt": CLEAN, ".DS_Store": b"\0"}),
    "a ZIP in a ZIP": zipped({"readme.txt": "Hi", "inner.zip": zipped({"chat.json": CLEAN})}),
}


@pytest.mark.parametrize("form", SAVED)
async def test_a_file_as_people_save_it_reads_like_a_clean_one(form):
    assert [said.text for said in await read(SAVED[form])] == [each["text"] for each in LINES]


async def test_one_name_in_two_encodings_is_one_author():
    found = await read(jsonl(line("1", "x", "Jos\u00e9"), line("2", "x", "Jose\u0301 ")))
    assert [said.owner.user for said in found] == ["José", "José"]


async def test_a_role_reads_in_any_case():
    found = await read(jsonl(line("1", "x", role="Assistant "), line("2", "x", role="")))
    assert [said.from_bot for said in found] == [True, False]


REFUSED = {
    "Line 2: it is not JSON": GOOD + b'{"id": "SECRET',
    "Line 2: it is not a JSON object": GOOD + b'"SECRET"',
    "Line 2: something follows": GOOD + GOOD.strip() + b",",
    'Line 3: "thread" is missing': GOOD + b'\n{"id": "SECRET"}',
    'Line 2: "time" is not a time': GOOD + jsonl(line("1", "x", time="01/02/2024 SECRET")),
    'Line 2: "time" is wrong .*1970': GOOD + jsonl(line("1", "x", time=20240301)),
    'Line 2: "text" is wrong': GOOD + jsonl(line("1", ["SECRET"])),
    'Line 2: "role" is wrong': GOOD + jsonl(line("1", "x", role="SECRET")),
    'Line 2: "id" is longer than 200': GOOD + jsonl(line("SECRET" * 50, "x")),
    "Line 2: the author is not": GOOD + jsonl(line("1", "x", author="slack:SECRET")),
    "Line 2: it is not UTF-8": GOOD + jsonl(line("1", "café")).decode().encode("cp1252"),
    'Line 2: "text" is longer': GOOD + jsonl(line("1", "x" * (limits.TEXT_CHARACTERS + 1))),
    "Line 2: it is longer": GOOD + b"x" * (limits.LINE_CHARACTERS + 1),
    "Line 2: it is nested": GOOD + b'{"a":' * 65 + b"1" + b"}" * 65,
    "Line 1: it is nested": b"[" * 200_000,
    "Line 2: a number has": GOOD + b"1" * 5000,
    "Line 3: a comma is missing": b"[\n" + GOOD * 2 + b"]",
    "Line 3: the file is cut short": b"[\n" + GOOD,
    "Line 2: the JSON is broken or cut short": b"[\n" + GOOD[:-9],
    "Line 1: it is JSON, but of no known format.*Slack.*Claude": b'{\n "chats": ["SECRET"]\n}',
    "Line 1: it is not JSON, nor a ZIP.*Slack.*Claude": b"author,text\nana,SECRET",
    'Line 1: "thread" is missing': b'{"id": 1, "text": "SECRET"}',
    "only a part of a Slack export": b'[{"type": "message", "ts": "1.2", "text": "SECRET"}]',
    "more than 3 deep": zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({})})})}),
    "ZIP expands": zipped({"a.zip": zipped({"conversations.json": b" " * 3_000_000}, ZIP_STORED)}),
    "expands to more than 200": zipped(
        {"a.zip": zipped({f"{n}.json": bytes(range(256)) * 80 for n in range(300)})}
    ),
    "The file is empty": b"\n",
    "damaged or incomplete": zipped({"a.jsonl": CLEAN})[:-30],
    "no export in it.*Slack.*Claude": zipped({"SECRET.txt": "a", "SECRET.png": "b"}),
    "unusual compression": zipped({"a.jsonl": CLEAN, "b.jsonl": CLEAN}, ZIP_BZIP2),
    "expands to more than": zipped({"conversations.json": b" " * 3_000_000}),
}


@pytest.mark.parametrize("cause", REFUSED)
async def test_a_refusal_names_the_cause_and_quotes_nothing(cause):
    with pytest.raises(RapportError, match=cause) as refusal:
        await read(REFUSED[cause])
    assert "SECRET" not in str(refusal.value)


async def test_a_path_that_cannot_be_imported_says_why(tmp_path):
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    (tmp_path / "empty").mkdir()
    causes = {"huge": "1,024 MiB", "missing": "No such file", "empty": "no export in it"}
    for name, cause in causes.items():
        with pytest.raises(RapportError, match=cause):
            await read(tmp_path / name)


async def test_a_folder_is_read_and_what_else_lies_in_it_is_named(tmp_path):
    (tmp_path / "a.json").write_bytes(CLEAN)
    (tmp_path / "b.json").write_text("{}")
    *said, other = await read(tmp_path)
    assert (len(said), other.where) == (2, "b.json")


def test_one_item_of_an_array_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(json_stream, "CONVERSATION_CHARACTERS", 1000)
    with pytest.raises(RapportError, match="longer than 1,000"):
        list(json_stream.values(io.StringIO(json.dumps([{"text": "x" * 1000}]))))


JSON = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(st.fixed_dictionaries({"a": JSON}), max_size=4), st.integers(1, 40), st.booleans())
def test_an_array_reads_the_same_wherever_its_chunks_end(items, chunk, indented):
    text = json.dumps(items, indent=1 if indented else None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "CHUNK", chunk)
        found = list(json_stream.values(io.StringIO(text)))
    assert [value for _, value in found] == items
    assert all(not indented or text.split("\n")[number - 1] == " {" for number, _ in found)


@given(
    st.dictionaries(st.sampled_from("abc"), JSON), st.lists(JSON, max_size=3), st.integers(1, 20)
)
def test_an_object_reads_the_same_wherever_its_chunks_end(before, items, chunk):
    whole = before | {"items": items, "count": 12345.5}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "CHUNK", chunk)
        fields = json_stream.fields(io.StringIO(json.dumps(whole)), "items")
        assert {k: [each for _, each in v] if k == "items" else v for k, v in fields} == whole


@settings(max_examples=300)
@given(st.sampled_from(sorted(SAVED)), st.integers(0, 600), st.binary(min_size=1, max_size=3))
async def test_damage_anywhere_is_read_or_refused_but_never_crashes(form, at, junk):
    content = SAVED[form]
    at %= len(content)
    with suppress(RapportError):
        assert len(await read(content[:at] + junk + content[at + len(junk) :])) <= len(LINES)
