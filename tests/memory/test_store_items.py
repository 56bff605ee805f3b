import asyncio
import json
import random
from datetime import timedelta
from types import MappingProxyType
from unittest.mock import patch

import pytest
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from rapport_bots.commands import MemoryCommands
from rapport_memory.assembly import Memory
from rapport_memory.db import store_items
from rapport_memory.errors import RapportError
from rapport_memory.models.embedder import EmbedderUnavailable, TextRefused
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.refs import AccountRef
from rapport_memory.store import items, user_label
from tests.bots.commands.people import Person, lines_on, words_on
from tests.fakes.model import NAME, ToolCall
from tests.memory.transfer.conftest import Site, jsonl, records

NOTES = ("ana", "notes")


@pytest.fixture
def world(db):
    return Site(db)


@pytest.fixture
def memory(db, world, metrics, embedder, chat):
    return Memory.assemble(db, world, metrics, embedder, chat)


@pytest.fixture
def store(memory):
    return memory.store


async def keys(store, prefix=NOTES, **options):
    return [item.key for item in await store.asearch(prefix, **options)]


async def test_it_answers_as_langgraphs_own_store_does(store, embedder):
    async def embed(texts):
        return (await embedder.embed(texts)).tolist()

    theirs, pick = InMemoryStore(index={"dims": 384, "embed": embed}), random.Random(1).choice
    spaces = [("ana",), NOTES, (*NOTES, "é"), ("an", "notes"), ("memories", "ben"), ("ana", "no")]
    prefixes = [(), ("memories",), ("an",), *spaces]
    filters = [None, {"n": 1}, {"n": 2.0}, {"n": {"$gt": 0, "$lte": 2}}, {"n": {"$ne": 1}}]
    filters += [{"in": {"on": True}}, {"in": {"n": {"$lt": 2}}}, {"in": {"$eq": {"n": 1}}}]
    filters += [{"tags": ["a", "b"]}, {"tags": []}, {"absent": None}, {"n": "1"}, {"n": {"$eq": 3}}]
    topics = ["bees", "tax law", "jazz", "rye bread", "sailing", "chess"]
    for number in range(40):
        value = {"text": f"{pick(topics)} {number}", "n": pick([0, 1, 2, 3.0])}
        value |= {"tags": pick([[], ["a", "b"]]), "in": {"n": pick([1, 2])} | pick([{}, {"on": 1}])}
        value["parts"] = [{"t": f"{pick(topics)} part {number}.{part}"} for part in range(2)]
        place = pick(spaces), pick("abcde")
        index = pick([None, False, ["text"], ["parts[*].t"], ["absent"], ["text", "parts[-1].t"]])
        await theirs.adelete(*place)  # or it would keep the vectors of paths that are gone
        for each in (store, theirs):
            await each.aput(*place, value, index)
        if number % 5 == 0:
            place = pick(spaces), pick("abcde")
            await store.adelete(*place), await theirs.adelete(*place)

    matched = 0
    for filter in filters * 3:
        prefix, query = pick(prefixes), pick([None, "honey", "music"])
        ours, expected = [
            await each.asearch(prefix, query=query, filter=filter, limit=50)
            for each in (store, theirs)
        ]
        scores = {(item.namespace, item.key): item.score for item in expected}
        assert {(i.namespace, i.key): i.score for i in ours} == pytest.approx(scores, abs=0.002)
        assert [i.score for i in ours] == pytest.approx([i.score for i in expected], abs=0.002)
        assert [i.value for i in ours] == [theirs.get(i.namespace, i.key).value for i in ours]
        assert (
            await store.asearch(prefix, query=query, filter=filter, limit=2, offset=1) == ours[1:3]
        )
        matched += len(ours)
    assert matched > 40
    for options in ({}, {"prefix": ("*", "notes")}, {"prefix": NOTES}, {"suffix": ("notes",)}):
        for more in ({}, {"max_depth": 1}, {"offset": 1, "limit": 2}):
            listed = await store.alist_namespaces(**options, **more)
            assert listed == theirs.list_namespaces(**options, **more)


async def test_a_value_comes_back_whole_or_is_refused(store, world):
    value = {"a": [1, 2.5, None, 10**30, {"b": "é\0\n😀"}], "": {}, "pin": "password: hunter2!x"}
    for each in (value, {}, ["list"], "text", 0):
        ops = [PutOp(NOTES, "k", each), GetOp(NOTES, "k"), PutOp(NOTES, "k", None)]
        _, item, _, gone = await store.abatch([*ops, GetOp(NOTES, "k")])
        assert (item.value, gone) == (each, None)
    await store.aput(NOTES, "k", MappingProxyType({"a": (1,)}))
    first = await store.aget(NOTES, "k")
    await asyncio.to_thread(store.put, NOTES, "k", {"a": 2})
    second = await store.aget(NOTES, "k")
    assert first.value == {"a": [1]} and first.created_at == second.created_at < second.updated_at

    deep = json.loads("[" * 60 + "]" * 60)
    for arguments, cause in [
        ((NOTES, "k", {"a": {1}}), "must be JSON"),
        ((NOTES, "k", {"a": float("nan")}), "must be JSON"),
        ((NOTES, "k", {"a": "\ud800"}), "must be JSON"),
        ((NOTES, "k", {"a": "x" * 200_000}), "at most 200,000"),
        ((NOTES, "k", {"a": deep}), "nested at most"),
        ((NOTES, "k", {"a": list(range(1001))}, ["a[*]"]), "at most 1,000 texts"),
        ((NOTES, "k", {}, "text"), "list of at most"),
        ((NOTES, "k" * 501, {}), "A key is"),
        ((("ana",) * 21, "k", {}), "at most 20 labels"),
        ((("a%00", "notes"), "k", {}), "A user is"),
        ((("slack:T", "notes"), "k", {}), "not a user"),
    ]:
        with pytest.raises(RapportError, match=cause):
            await store.aput(*arguments)
    with pytest.raises(RapportError, match="in minutes"):
        await store.aput(NOTES, "k", {}, ttl=-1)
    with pytest.raises(NotImplementedError):
        await store.aput(("ana", "facts"), "k", {"text": "I keep bees"}, ttl=1)
    with pytest.raises(RapportError, match="A filter takes"):
        await store.asearch(("nobody",), filter={"a": {"b": {"$in": [1]}}})
    with pytest.raises(InvalidNamespaceError):
        await store.abatch([PutOp(NOTES, "k", {}), PutOp(("ana", "a.b"), "k", {})])
    assert (await store.aget(NOTES, "k")).value == {"a": 2}


async def test_a_read_renews_the_ttl_and_retention_takes_the_rest(store, memory, world):
    async def wait(minutes):
        period = timedelta(minutes=minutes)
        await world.sql("UPDATE store_items SET expires_at = expires_at - %s", period)

    store.ttl_config = {"default_ttl": 10}
    for key in ("got", "found", "peeked"):
        await store.aput(NOTES, key, {"is": key})
    await store.aput(("ana", "brief"), "k", {}, ttl=1)
    await store.aput(NOTES, "lasting", {}, ttl=None)
    await wait(6)
    await store.aget(NOTES, "got"), await store.asearch(NOTES, filter={"is": "found"})
    await store.aget(NOTES, "peeked", refresh_ttl=False), await keys(store, refresh_ttl=False)
    await wait(6)
    assert await store.aget(NOTES, "peeked") is None
    assert await keys(store) == ["lasting", "found", "got"]
    assert await store.alist_namespaces() == [NOTES]
    async with world.db.connection() as conn:
        assert await store_items.sweep(conn) == 2
    assert not await memory.forgetter.expire(timedelta(days=1))
    assert (await memory.forgetter.expire(timedelta())).items == 3


async def test_items_are_private_and_stand_beside_facts(store, world):
    await store.aput(("ana", "facts"), "fact", {"text": "I keep bees"})
    for namespace in (NOTES, ("memories", "ana"), ("memories", "ben")):
        await store.aput(namespace, namespace[1], {"text": "Honey sells well"})
    assert await keys(store, ("ana", "facts")) == ["fact"]
    assert (await keys(store, ("ana",), limit=2))[0] == "notes"
    assert await keys(store, ("ana",), query="bees", offset=1, limit=1) == ["notes"]

    dm = await store.in_room("ana", "dm")
    assert await keys(dm, ("memories",)) == ["ana"]
    assert ("memories", "ben") not in await dm.alist_namespaces()
    for call in (dm.aget, dm.adelete):
        with pytest.raises(RapportError, match="speaker's own"):
            await call(("memories", "ben"), "ben")
    in_turn = store.within(await world.audience("ana"), await world.say("ana", "hi"))
    for view in (await store.in_room("ana", "closed:board"), in_turn):
        assert (await view.aget(NOTES, "notes"), await keys(view)) == (None, [])
        assert len(await view.alist_namespaces()) == 2
        with pytest.raises(RapportError, match="private to their owner"):
            await view.aput(NOTES, "k", {})

    await world.sql("UPDATE accounts SET paused = true WHERE key = 'ana'")
    assert (await store.aget(NOTES, "notes"), await keys(store, ())) == (None, ["ben"])
    with pytest.raises(RapportError, match="paused"):
        await store.aput(NOTES, "k", {})
    await store.adelete(NOTES, "notes")
    assert len(await world.sql("SELECT id FROM store_items")) == 2

    for name in ("memories", "facts", "episodes"):  # people may choose any name
        label = user_label(name)
        assert await keys(store, (label,)) == []
        for namespace in ((label, "ben"), ("memories", label), ("memories", label, "x")):
            await store.aput(namespace, "k", {}, False)
        assert len(await keys(await store.in_room(name, "dm"), ())) == 3


async def test_a_search_decrypts_its_page_and_no_more(store, db):
    await store.abatch(PutOp((f"u{n % 3}", "x"), str(n), {"n": n}, False) for n in range(12))
    with patch.object(store_items, "_from_row", wraps=store_items._from_row) as decrypting:
        assert await keys(store, (), limit=2, offset=5) == ["6", "5"]
        assert await keys(store, (), filter={"n": 0}) == ["0"]
        assert await keys(store, ("u1",), filter={"n": {"$lt": 2}}) == ["1"]
    assert decrypting.call_count == 2 + 1 + 4
    with (
        patch.object(items, "MOST_READ_ACROSS_OWNERS", 5),
        pytest.raises(RapportError, match="Name a user"),
    ):
        await store.asearch((), filter={"n": {"$lt": 2}})


async def test_items_outlast_the_embedder(store, memory, world, embedder):
    texts = {"bees": "I keep bees", "tax": "The tax return is due"}
    with patch.object(embedder, "embed", side_effect=EmbedderUnavailable("down")):
        for key, text in texts.items():
            await store.aput(NOTES, key, {"text": text})
        found = await store.asearch(NOTES, query="bee")
    assert [(item.key, item.score) for item in found] == [("bees", None), ("tax", None)]
    assert await keys(store, query="honey") == ["bees", "tax"]

    await world.sql("UPDATE store_items SET embedder = 7")  # as after a change of model
    await world.sql("UPDATE store_chunks SET vector = '[1,0]'")
    real = Embeddings.embed

    async def picky(self, texts):
        if any("tax" in text for text in texts):
            raise TextRefused("too long")
        return await real(self, texts)

    with patch.object(Embeddings, "embed", picky):
        assert [await memory.index.catch_up() for _ in range(2)] == [2, 0]
    bees, tax = await store.asearch(NOTES, query="honey")
    assert (bees.key, bees.score > 0.2, tax.score) == ("bees", True, None)


async def test_erasing_a_person_takes_their_items_and_the_writes_under_way(store, memory, world):
    for namespace in (("ana", "DIARY"), ("memories", "ana"), ("ben", "notes")):
        await store.aput(namespace, f"KEY of {namespace}", {f"FIELD {namespace}": "VALUE"})
    in_the_clear = await world.dump(decrypted=False)
    assert not any(word in in_the_clear for word in ("DIARY", "KEY", "FIELD", "VALUE"))
    real, erased = Embeddings.embed, []

    async def overtaken(self, texts):
        erased.append(await memory.forgetter.forget_all(await world.account("ana")))
        return await real(self, texts)

    with (
        patch.object(Embeddings, "embed", overtaken),
        pytest.raises(RapportError, match="erased during the call"),
    ):
        await store.abatch([PutOp(NOTES, key, {"text": "DIARY"}) for key in "ab"])
    assert [each.items for each in erased] == [3]
    assert "DIARY" not in await world.dump() and "'ana'" not in await world.dump()
    assert await world.sql("SELECT count(*) FROM store_chunks") == [1]
    await store.aput(NOTES, "later", {})
    assert (await memory.forgetter.erase_account(await world.account("ana"))).items == 1
    await memory.forgetter.left(AccountRef.parse("ben"))
    assert (await memory.forgetter.erase_departed(timedelta())).items == 1
    assert await world.sql("SELECT sum(items) FROM erasures") == [5]


async def test_an_export_restores_items_but_not_what_was_erased_or_changed(store, world):
    value = {"text": "I keep bees", "n": [1.5, None, 10**30, "\0\u2028"]}
    await store.aput(("memories", "ana", "x"), "k", value, ["text"], ttl=60)
    for key in ("erased", "taken"):
        await store.aput(NOTES, key, {"of": "ana"}, False)
    await store.aput(("ben", "notes"), "taken", {"of": "ben"})
    exported, [before] = await world.export("ana"), await store.asearch(("memories",), query="bee")

    assert str(await world.load(exported, "ben", by_operator=False)) == (
        "Imported 0 messages. Restored 2 items: see /memory show items. "
        "Skipped 1: 1 under a key that is taken here."
    )
    [after] = await store.asearch(("memories", "ben", "x"), query="bee")
    assert after.dict() == before.dict() | {"namespace": ["memories", "ben", "x"]}
    assert (
        await world.sql("SELECT ttl FROM store_items WHERE ttl > '0'") == [timedelta(hours=1)] * 2
    )
    assert (await store.aget(("ben", "notes"), "taken")).value == {"of": "ben"}
    await store.adelete(NOTES, "erased")
    again = await world.load(exported)
    assert (again.items, again.known, [*again.skipped]) == (0, 2, ["erased here before"])

    header, item, *_, end = records(exported)
    for change in ({"namespace": ["x", "facts"]}, {"namespace": []}, {"ttl_minutes": -1}):
        with pytest.raises(RapportError, match=r"[Ll]ine 2"):
            await world.load(jsonl(header, item | change, end), "cy")


async def test_people_see_find_and_forget_their_items(store, memory, world):
    commands = MemoryCommands(world.db, memory.forgetter, memory.learner, memory.recall, {})
    ana, ben = Person(commands, "slack:T:ana"), Person(commands, "slack:T:ben")
    notes = ("slack:T:ana", "trips")
    await world.fact(await world.say("slack:T:ana", "I keep bees"))
    await store.aput(notes, "may", {"plan": {"city": "Porto", "with": ["Rui", "Eva"]}}, False)
    await store.aput(notes, "login", {"note": "My token is sk-" + "a1" * 12})
    await store.abatch([PutOp(notes, f"k{n}", {"n": n}, False) for n in range(6)])

    first = await ana.types("show")
    assert first.text == "I remember 1 fact about you. Other programs have saved 8 items."
    assert "a1a1" not in words_on(first)
    last = await ana.presses(first, "Next")
    assert lines_on(last)[0].endswith(". plan: city: Porto; with: Rui; Eva")
    assert len((await ana.types("show items")).items) == 8
    assert (await ana.types("show porto")).text == "0 facts, 0 messages and 1 saved item match."
    assert "not in your memory" in (await ben.presses(last.items[0], "Forget")).text

    assert "I would erase 1 saved item." in await ana.reads("forget Eva")
    assert "Forgotten: 1 saved item." in await ana.reads("confirm")
    assert "Porto" not in await world.dump()
    await ana.presses(await ana.presses(first.items[1], "Forget"), "Forget")
    assert await store.aget(notes, "k5") is None
    assert "6 saved items" in await ana.reads("forget all")
    assert "6 saved items" in await ana.reads("confirm")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_langmem_works_unchanged(store, memory, model, world):
    import langmem
    from langchain_openai import ChatOpenAI

    config = {"configurable": {"langgraph_user_id": "ana"}}
    namespace = ("{langgraph_user_id}", "notes")
    manage = langmem.create_manage_memory_tool(namespace, store=store)
    search = langmem.create_search_memory_tool(namespace, store=store)
    await manage.ainvoke({"content": "Files taxes in May"}, config)
    id = (await manage.ainvoke({"content": "Keeps bees"}, config)).split()[-1]
    update = {"action": "update", "id": id, "content": "Keeps wasps"}
    await asyncio.to_thread(manage.invoke, update, config)
    best, _ = json.loads(await search.ainvoke({"query": "insects"}, config))
    assert (best["key"], best["value"]) == (id, {"content": "Keeps wasps"})
    await manage.ainvoke({"action": "delete", "id": id}, config)
    assert "wasps" not in await world.dump()

    chat = ChatOpenAI(model=NAME, base_url=model.url, api_key="test", streaming=True)
    manager = langmem.create_memory_store_manager(chat, store=store, enable_deletes=True)
    talk = {"messages": [{"role": "user", "content": "About my home"}]}
    model.answer = [ToolCall("Memory", {"content": "Lives in Oslo"})]
    [put] = await manager.ainvoke(talk, config)
    assert put["namespace"] == ("memories", "ana")
    id = manager._stable_id(await store.aget(put["namespace"], put["key"]))
    edit = {"op": "replace", "path": "/content", "value": "Lives in Porto"}
    model.answer = [
        ToolCall("PatchDoc", {"json_doc_id": id, "planned_edits": "", "patches": [edit]})
    ]
    await manager.ainvoke(talk, config)
    [item] = await manager.asearch(query="city", config=config)
    await chat.root_async_client.close()
    assert (item.key, item.value.content) == (put["key"], "Lives in Porto")
    assert (await memory.forgetter.forget_all(await world.account("ana"))).items == 2
