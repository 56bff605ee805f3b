import json
from datetime import UTC, datetime
from unittest.mock import AsyncMock, Mock, call

import pytest

from rapport_memory.errors import RapportError
from rapport_memory.local import LOCAL_SPACE
from rapport_memory.transfer import ImportEstimate, Skip, limits
from tests.memory.transfer.conftest import jsonl, line

CHAT = jsonl(
    line("m1", "I keep bees on my roof"),
    line("m2", "How many hives?", role="assistant"),
    line("m3", "I play the cello on Sundays", author="ben", time="2024-03-02T10:00:00+02:00"),
)


async def test_each_author_gets_their_own_dm(site, tmp_path):
    (tmp_path / "chat.txt").write_bytes(CHAT)
    result = await site.load(tmp_path / "chat.txt")

    question, reply = await site.heard("ana")
    assert (question.text, question.ref.key) == ("I keep bees on my roof", "m1")
    assert (reply.from_bot, reply.parent_id) == (True, question.id)
    [cello] = await site.heard("ben")
    assert cello.said_at == datetime(2024, 3, 2, 8, tzinfo=UTC)
    assert (str(result), site.woken) == ("Imported 3 messages.", 1)
    assert "bees" not in await site.dump(decrypted=False)


async def test_a_room_decides_who_hears_what_was_imported(site):
    await site.load(jsonl(line("1", "in the open")), room="open:general")
    await site.load(jsonl(line("1", "behind a door")), room="closed:board")

    assert await site.texts("ana", "open:random") == ["in the open"]
    assert await site.texts("ben", "closed:board") == ["behind a door"]
    assert await site.texts("ben") == []


async def test_the_same_ids_of_another_person_do_not_collide(site):
    for room in ("dm", "open:general"):
        for author in ("ana", "ben"):
            assert (await site.load(jsonl(line("1", "hello", author)), room=room)).messages == 1


async def test_repeating_adds_only_what_is_new(site):
    await site.load(CHAT)
    result = await site.load(CHAT + jsonl(line("m4", "Four")))

    assert (result.messages, result.known) == (1, 3)
    assert [message.position for message in await site.heard("ana")] == [1, 2, 3]


async def test_an_id_that_holds_other_words_is_reported(site):
    await site.load(jsonl(line("1", "first file")))
    result = await site.load(jsonl(line("1", "second file")))
    assert (result.known, result.skipped) == (0, {Skip.ID_TAKEN: 1})


async def test_a_file_may_repeat_a_line_but_not_reuse_its_id(site):
    with pytest.raises(RapportError, match=r'Line 2: .*same "id"'):
        await site.load(jsonl(line("1", "one"), line("1", "two")))
    result = await site.load(jsonl(line("1", "one"), line("1", "one")))
    assert (result.messages, result.known) == (1, 1)


async def test_model_calls_are_told_first_and_match_what_is_queued(site):
    told, content = AsyncMock(), CHAT + jsonl(line("m5", "👍"))
    told.stored = Mock()
    result = await site.load(content, announce=told.read, progress=told.stored)

    assert told.mock_calls == [call.read(ImportEstimate(entries=4, model_calls=2)), call.stored(4)]
    assert await site.sql("SELECT key FROM messages WHERE learn_after IS NOT NULL ORDER BY 1") == [
        "m1",
        "m3",
    ]
    assert result.model_calls == 2
    assert await site.calls_for(content) == (0, 0)


async def test_no_calls_are_foretold_for_someone_paused(site):
    await site.account("ben")
    await site.sql("UPDATE accounts SET paused = true")
    assert await site.calls_for(CHAT) == (1, 1)


async def test_private_words_are_not_learned_into_a_dm_that_is_shared(site):
    await site.share("ana", LOCAL_SPACE)
    with pytest.raises(RapportError, match="unshare"):
        await site.load(CHAT, "ana", by_operator=False)
    assert (await site.load(CHAT, "ana", learn=False)).messages == 2


async def test_without_learning_nothing_is_queued(site):
    assert await site.calls_for(CHAT, learn=False) == (0, 0)
    assert await site.sql("SELECT id FROM messages WHERE learn_after IS NOT NULL") == []


async def test_user_owns_a_file_with_one_author(site):
    await site.load(jsonl(line("1", "mine", author="someone")), "slack:T1:U1")
    assert await site.texts("slack:T1:U1") == ["mine"]
    assert await site.texts("someone") == []


@pytest.mark.parametrize("by_operator", [True, False])
async def test_user_takes_only_their_own_lines_of_several_authors(site, by_operator):
    result = await site.load(CHAT, "ben", by_operator)
    assert await site.texts("ben") == ["I play the cello on Sundays"]
    assert await site.texts("ana") == []
    assert result.skipped == {Skip.OTHER_AUTHOR: 2}
    with pytest.raises(RapportError, match="several authors"):
        await site.load(CHAT, "cy", by_operator)


async def test_in_a_shared_room_several_authors_stay_themselves(site):
    await site.load(CHAT, "ben", room="closed:club")
    assert [m.speaker for m in await site.heard("cy", "closed:club")] == ["ana", "ana", "ben"]


async def test_only_the_operator_imports_into_a_shared_room(site):
    with pytest.raises(RapportError, match="Only the operator"):
        await site.load(CHAT, "ana", by_operator=False, room="open:general")


async def test_a_person_has_a_limit_that_the_operator_has_not(site, monkeypatch):
    monkeypatch.setattr(limits, "OWN_RECORDS", 1)
    with pytest.raises(RapportError, match="more than 1 messages"):
        await site.load(CHAT, "ana", by_operator=False)
    assert (await site.load(CHAT, "ana")).messages == 2


async def test_a_future_date_is_held_to_now(site):
    result = await site.load(jsonl(line("1", "hi", time="9999-12-31T23:59:59-12:00")))
    assert result.redated == 1
    assert (await site.heard("ana"))[0].said_at <= datetime.now(UTC)


async def test_odd_values_are_stored(site):
    odd = [line(7, "nul \0 and half \ud83d", thread=1, time=1709285400), line("8", " ")]
    result = await site.load("\n".join(map(json.dumps, odd)).encode())
    [message] = await site.heard("ana")
    assert (message.ref.key, message.text) == ("7", "nul \ufffd and half \ufffd")
    assert message.said_at == datetime(2024, 3, 1, 9, 30, tzinfo=UTC)
    assert result.skipped == {Skip.EMPTY: 1}
