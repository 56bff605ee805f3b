import asyncio
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from rapport_memory.db import accounts
from rapport_memory.errors import RapportError
from rapport_memory.learning import Learner
from rapport_memory.local import LOCAL_SPACE
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.index import Index
from rapport_memory.recall.recall import Recall
from rapport_memory.store import MemoryStore, user_label
from tests.fakes.learning import scripted_learning
from tests.memory.transfer.conftest import Site

FACTS, EPISODES = ("ana", "facts"), ("ana", "episodes")


@pytest.fixture
def world(db):
    return Site(db)


@pytest.fixture
def index(db, embedder):
    return Index(db, Embeddings(embedder))


@pytest.fixture
async def store(db, world, chat, model, embedder, index, metrics):
    model.structured = scripted_learning
    recall = Recall(db, Embeddings(embedder))
    return MemoryStore(
        db, recall, Learner(db, chat, index, recall, metrics), world.forgetter, index
    )


async def texts(store, *prefix, **options):
    return [item.value["text"] for item in await store.asearch(prefix, **options)]


@pytest.mark.parametrize("namespace", [FACTS, EPISODES])
async def test_a_key_round_trips_is_replaced_and_is_really_forgotten(store, world, namespace):
    await store.aput(FACTS, "instrument", {"text": "I play the cello"})
    await store.aput(namespace, "KEYNAME", {"text": "My locker is ZEBRA-41"})
    first = await store.aget(namespace, "KEYNAME")
    assert (first.value["text"], first.value["speaker"]) == ("My locker is ZEBRA-41", "ana")

    await store.aput(namespace, "KEYNAME", first.value | {"text": "My locker is OTTER-7"})
    assert (await store.aget(namespace, "KEYNAME")).value["text"] == "My locker is OTTER-7"
    best, *rest = await store.asearch(namespace, query="which locker is mine?")
    assert (best.key, best.namespace, best.score > 0) == ("KEYNAME", namespace, True)
    assert not any("locker" in item.value["text"] for item in rest)
    assert "KEYNAME" not in await world.dump(decrypted=False)

    await store.adelete(namespace, "KEYNAME")
    assert await store.aget(namespace, "KEYNAME") is None
    everything = await world.dump()
    assert not any(word in everything for word in ("ZEBRA", "OTTER", "KEYNAME"))
    assert await world.current("ana") == ["I play the cello"]


async def test_putting_the_same_again_adds_nothing(store, world):
    for _ in range(2):
        await store.aput(FACTS, "k", {"text": "I like rye bread", "kind": "preference"})
    assert await world.sql("SELECT kind FROM facts") == ["preference"]


async def test_two_keys_each_keep_what_was_put(store):
    await store.aput(FACTS, "old", {"text": "I live in Oslo"})
    await store.aput(FACTS, "new", {"text": "I live in Porto"})
    assert (await store.aget(FACTS, "old")).value["text"] == "I live in Oslo"
    assert await texts(store, *FACTS) == ["I live in Porto"]


@pytest.mark.parametrize("second", ["I live in Porto", "I live in Oslo"])
async def test_deleting_a_key_spares_another_on_its_topic_until_that_goes_too(store, world, second):
    values = {"a": "I live in Oslo", "b": second}
    for gone, kept in ("ab", "ba"):
        for key, text in values.items():
            await store.aput(FACTS, key, {"text": text})
        await store.adelete(FACTS, gone)
        assert await store.aget(FACTS, gone) is None
        assert [(item.key, item.value["text"]) for item in await store.asearch(FACTS)] == [
            (kept, values[kept])
        ]
        assert (await world.dump()).count("I live in") == 2  # the fact and its source
        await world.say("ana", values[kept])
        await store.adelete(FACTS, kept)
        assert "I live in" not in await world.dump()


REFUSED = [
    ("k", {"city": "Oslo"}, 'needs a "text"'),
    ("k", {"text": "Oslo", "since": 2020}, 'Only "text" and "kind"'),
    ("k", {"text": "Oslo\n"}, "space at an end"),
    ("k", {"text": "word " * 200 + "end"}, "at most 500"),
    ("k", {"text": "Oslo", "kind": "note"}, '"fact" or "preference"'),
    ("k", {"text": "My token is sk-" + "a1" * 12}, "password or a key"),
    ("rapport:fact:9", {"text": "Oslo"}, "are taken"),
]


async def test_a_value_that_cannot_be_kept_whole_is_refused(store, world):
    for key, value, cause in REFUSED:
        with pytest.raises(RapportError, match=cause):
            await store.aput(FACTS, key, value)
    assert await world.sql("SELECT id FROM messages") == []


async def test_what_rapport_learned_has_keys_that_get_put_and_delete_take(store, world):
    await world.fact(await world.say("ana", "I keep bees"))
    [fact], [episode] = await store.asearch(FACTS), await store.asearch(EPISODES)
    assert (await store.aget(EPISODES, episode.key)).value["kind"] == "message"
    assert await store.aget(("ben", "facts"), fact.key) is None
    await world.account("ben")
    await store.adelete(("ben", "facts"), fact.key)
    await store.adelete(("ben", "episodes"), episode.key)

    await store.aput(FACTS, fact.key, {"text": "I keep wasps"})
    assert await texts(store, *FACTS) == ["I keep wasps"]
    await store.adelete(FACTS, fact.key)
    assert "I keep" not in await world.dump()


async def test_without_a_query_the_newest_come_first_filtered_and_paged(store, world):
    for number in range(4):
        await world.reply(await world.say("ana", f"question {number}"), f"answer {number}")
    replies = await texts(store, "ana", filter={"kind": "reply"}, limit=2, offset=1)
    assert replies == ["answer 2", "answer 1"]
    assert await texts(store, "ana", filter={"date": {"$lt": "2020"}}) == []


async def test_namespaces_are_listed(store, world):
    await world.fact(await world.say("ana", "I keep bees"))
    await world.say("ben.li", "hello")
    ben = user_label("ben.li")
    assert await store.alist_namespaces() == [EPISODES, FACTS, (ben, "episodes")]
    assert await store.alist_namespaces(suffix=("facts",)) == [FACTS]
    assert await store.alist_namespaces(prefix=("*", "episodes"), max_depth=1) == [("ana",), (ben,)]
    assert await texts(store, ben) == ["hello"]
    assert await store.asearch(("ana", "memories")) == []


async def test_a_view_obeys_the_audience_rule_and_notes_what_it_returned(store, world, index):
    await store.aput(FACTS, "job", {"text": "I am job hunting"})
    await store.aput(FACTS, "PRIVATE KEY NAME", {"text": "I am vegan"})
    [vegan] = await world.sql("SELECT max(id) FROM facts")
    await world.sql(
        "INSERT INTO shares SELECT account_id, %s, id FROM facts WHERE id = %s",
        str(LOCAL_SPACE),
        vegan,
    )
    bens = await world.say("ben", "Lunch is at noon", "open:general")
    await index.catch_up()
    audience = await world.audience("ana", "open:general")
    view = store.within(audience, await world.say("ana", "?", "open:general", thread_only=True))

    assert await view.aget(FACTS, "job") is None
    for query in ("job hunting vegan lunch", None):
        view.seen.clear()
        found = await view.asearch(("ana",), query=query)
        assert sorted(item.value["text"] for item in found) == ["I am vegan", "Lunch is at noon"]
        assert [memory.text for memory in view.seen] == [item.value["text"] for item in found]
        assert not any(item.value.get("quote") or "PRIVATE" in item.key for item in found)
    assert store.seen == []
    assert await view.alist_namespaces() == [EPISODES, FACTS]
    with pytest.raises(RapportError, match="speaker's own"):
        await view.asearch(("ben",))
    lasting = await store.in_room("ana", "open:general")
    assert (len(await lasting.asearch(("ana",))), lasting.seen) == (2, [])
    with pytest.raises(RapportError, match="someone else's"):
        await lasting.adelete(EPISODES, f"rapport:message:{bens.id}")


async def test_in_a_turn_only_what_the_message_bears_out_is_kept(store, world):
    said = await world.say("ana", "I keep bees on my roof")
    view = store.within(await world.audience("ana"), said)

    await view.aput(FACTS, "a", {"text": "Keeps bees ", "quote": "I keep bees", "kind": "fact"})
    assert (await view.aget(FACTS, "a")).value["quote"].startswith("I keep bees")
    with pytest.raises(RapportError, match="does not bear"):
        await view.aput(FACTS, "b", {"text": "Is a spy", "quote": "I am a spy"})
    with pytest.raises(RapportError, match="cannot be added to"):
        await view.aput(EPISODES, "c", {"text": "I am a spy"})
    with pytest.raises(RapportError, match="Only the person"):
        await view.adelete(FACTS, "a")
    assert await world.current("ana") == [(await view.aget(FACTS, "a")).value["text"]]


async def test_a_pause_holds_at_once_but_for_forgetting(store, world):
    await store.aput(FACTS, "k", {"text": "I keep bees"})
    audience = await world.audience("ana")
    async with world.db.connection() as conn:
        await accounts.set_paused(conn, audience.speaker.id, True)
    for each in (store, store.within(audience)):
        assert (await each.aget(FACTS, "k"), await each.asearch(("ana",))) == (None, [])
        with pytest.raises(RapportError, match="paused"):
            await each.aput(FACTS, "other", {"text": "I play chess"})
    await store.adelete(FACTS, "k")
    assert "bees" not in await world.dump()


async def test_keys_travel_with_an_export(store, world):
    for namespace in (FACTS, EPISODES):
        await store.aput(namespace, "k", {"text": f"I like {namespace[1]}"})
    await world.load(await world.export("ana"), "ben")
    for shelf in ("facts", "episodes"):
        assert (await store.aget(("ben", shelf), "k")).value["text"] == f"I like {shelf}"


async def test_a_graph_reaches_it_from_a_synchronous_node(store):
    class State(TypedDict):
        text: str

    def node(state, runtime):
        runtime.store.put(FACTS, "k", state)
        return {"text": runtime.store.get(FACTS, "k").value["text"].upper()}

    graph = StateGraph(State).add_node(node).add_edge(START, "node").compile(store=store)
    assert await graph.ainvoke({"text": "I keep bees"}) == {"text": "I KEEP BEES"}
    assert await asyncio.to_thread(store.list_namespaces) == [EPISODES, FACTS]
    with pytest.raises(RapportError, match="Await aget"):
        store.get(FACTS, "k")
