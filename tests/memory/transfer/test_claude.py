import json
from pathlib import Path

import pytest

from rapport_memory.transfer import Skip
from rapport_memory.transfer.claude import ROOT
from tests.memory.transfer.test_files import zipped

REAL = Path(__file__).parents[4] / "shared/data/exports/claude.json"


def said(uuid, sender, text="", minute=0, **more):
    time = f"2025-03-01T09:{minute:02}:00.000000Z"
    return {"uuid": uuid, "sender": sender, "text": text, "created_at": time, **more}


def claude_export(*messages):
    conversations = json.dumps([{"uuid": "c1", "name": "Bees", "chat_messages": messages}])
    return zipped({"users.json": '[{"uuid": "u"}]', "conversations.json": conversations})


async def test_the_newest_branch_is_read_without_reasoning_or_tools(site):
    blocks = [
        {"type": "thinking", "thinking": "Hm"},
        {"type": "tool_use", "name": "search"},
        {"type": "text", "text": "<antThinking>So</antThinking>How many hives?"},
    ]
    content = claude_export(
        said("typo", "human", "I keep beers", parent_message_uuid=ROOT),
        said("q", "human", "I keep bees", 1, parent_message_uuid=ROOT, files=[{}]),
        said("a", "assistant", "Hm How many hives?", 2, parent_message_uuid="q", content=blocks),
    )
    result = await site.load(content, "ana", by_operator=False)

    question, answer = await site.heard("ana")
    assert (question.text, answer.text) == ("I keep bees", "How many hives?")
    assert (answer.from_bot, answer.parent_id, answer.said_at.minute) == (True, question.id, 2)
    assert result.skipped == {Skip.OTHER_BRANCH: 1, Skip.FILE: 1}
    assert (await site.load(content, "ana")).known == 2


async def test_an_older_export_is_one_branch_and_an_odd_message_does_not_cut_it(site):
    odd = said("2", "assistant", "x", created_at="soon")
    content = claude_export(said("1", "human", "One"), odd, None, said("4", "human", "Two"))
    result = await site.load(content, "ana")
    assert await site.texts("ana") == ["One", "Two"]
    assert 'conversation 1, message 2 ("created_at" is not a time)' in str(result)
    assert result.skipped == {Skip.UNREADABLE: 2}


async def test_a_part_that_breaks_off_gives_its_whole_conversations(site):
    def part(*texts):
        return json.dumps([{"uuid": t, "chat_messages": [said(t, "human", t)]} for t in texts])

    parts = {"conversations-0.json": part("A", "B")[:-20], "conversations-1.json": part("C")}
    result = await site.load(zipped(parts), "ana")
    assert await site.texts("ana") == ["A", "C"]
    assert "conversations-0.json, conversation 2 and all after it (the JSON is" in str(result)


@pytest.mark.skipif(not REAL.exists(), reason="needs a real export in ../shared/data")
async def test_a_real_conversation(site):
    await site.load(REAL, "ana")
    heard = await site.heard("ana")
    assert [message.from_bot for message in heard] == [False, True] * 2
    assert not any("<ant" in message.text for message in heard)
