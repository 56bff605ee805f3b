import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from rapport_memory.errors import RapportError
from rapport_memory.transfer import Skip
from tests.memory.transfer.test_files import zipped

REAL = Path(__file__).parents[4] / "shared/data/chatgpt/conversations.json"
START = 1_700_000_000


def node(parent, role, *parts, kind="text", time=START + 60, **more):
    content = {"content_type": kind, "parts": list(parts)}
    message = {"author": {"role": role}, "content": content, "create_time": time, **more}
    return {"parent": parent, "message": message}


def conversation(id="c1", current="answer", **changes):
    mapping = {
        "root": {"parent": None, "message": None},
        "system": node("root", "system", "Be brief"),
        "context": node(
            "system", "user", "x", metadata={"is_visually_hidden_from_conversation": 1}
        ),
        "typo": node("context", "user", "I live in Olso"),
        "question": node("context", "user", {"width": 1}, "I live in Oslo", time=None),
        "call": node("question", "assistant", "search()", recipient="web"),
        "result": node("call", "tool", "A web page"),
        "thoughts": node("result", "assistant", kind="thoughts"),
        "answer": node(
            "thoughts",
            "assistant",
            '\ue200entity\ue202["city","Oslo",0]\ue201 is cold【7†source】.\ue200cite\ue202a\ue201',
            time=START + 90,
        ),
    }
    return {"id": id, "create_time": START, "current_node": current, "mapping": mapping | changes}


def export(*conversations):
    return json.dumps(conversations).encode()


@pytest.mark.parametrize("current", ["answer", None, ""])
async def test_the_current_branch_becomes_private_history_with_its_dates(site, current):
    result = await site.load(export(conversation(current=current)), "ana")

    question, answer = await site.heard("ana")
    assert (question.text, answer.text) == ("I live in Oslo", "Oslo is cold.")
    assert (answer.from_bot, answer.parent_id) == (True, question.id)
    assert answer.said_at == datetime.fromtimestamp(START + 90, UTC)
    assert result.skipped == {Skip.OTHER_BRANCH: 1, Skip.SYSTEM: 1, Skip.HIDDEN: 1, Skip.TOOL: 3}
    assert result.model_calls == 1
    assert await site.texts("ana", "open:general") == []


async def test_a_zip_in_parts_reads_like_its_json(site):
    first, second = conversation("c1"), conversation("c2")
    await site.load(export(first), "ana")
    parts = {"x/conversations-000.json": export(first), "x/conversations-001.json": export(second)}
    result = await site.load(zipped({**parts, "x/chat.html": "<p>"}), "ana")
    assert (result.known, result.messages) == (2, 2)


async def test_odd_entries_are_named_and_refuse_nothing_else(site):
    looping = conversation("c2", system=node("answer", "system", ""))
    odd_inside = conversation("c3", result={"parent": "call", "message": {"author": "SECRET"}})
    deep = conversation("c4") | {"metadata": json.loads("[" * 70 + "]" * 70)}
    same_id = conversation("c3", question=node("context", "user", "I live in Bergen"))
    content = export(None, {"id": "c1", "mapping": None}, looping, odd_inside, deep, same_id)
    result = await site.load(content, "ana")

    assert await site.texts("ana") == ["I live in Oslo", "Oslo is cold."]
    assert [each.where.removeprefix("conversation ") for each in result.unread] == [
        *("1", "2", "3", "4, message 7", "5")
    ]
    assert (result.skipped[Skip.UNREADABLE], result.skipped[Skip.ID_TAKEN]) == (5, 1)
    assert "conversation 3 (its messages form a loop)" in str(result)
    assert "SECRET" not in str(result)


async def test_one_indented_conversation_reads_like_a_list(site):
    await site.load(json.dumps(conversation(), indent=2).encode("utf-8-sig"), "ana")
    assert (await site.load(export(conversation()), "ana")).known == 2


async def test_it_needs_an_owner_and_stays_out_of_shared_rooms(site):
    with pytest.raises(RapportError, match="Give --user"):
        await site.load(export(conversation()))
    with pytest.raises(RapportError, match="shared room"):
        await site.load(export(conversation()), "ana", room="open:general")


@pytest.mark.skipif(not REAL.exists(), reason="needs a real export in ../shared/data")
async def test_a_real_export(site):
    result = await site.load(REAL, "ana")
    heard = await site.heard("ana")
    assert [message.from_bot for message in heard] == [False, True] * 3
    assert result.skipped.total() == 17
    assert not any(mark in message.text for message in heard for mark in "\ue200\ue203†")
