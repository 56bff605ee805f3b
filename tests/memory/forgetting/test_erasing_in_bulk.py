from rapport_memory.db import accounts, fence, messages, shares, threads
from rapport_memory.db.audience_rule import NOTES_KEY
from rapport_memory.forgetting import ErasedCounts
from rapport_memory.records import FactKind
from rapport_memory.refs import SpaceRef
from tests.memory.forgetting.stored import queue_turn, rows, summarise, texts

SLACK, DISCORD = "slack:T:U1", "discord:7"
WORKSPACE, SERVER = SpaceRef.parse("slack:T"), SpaceRef.parse("discord:G")


async def test_forget_all_leaves_an_empty_account_and_other_peoples_words(world, forgetter):
    await world.link(SLACK, DISCORD)
    await world.fact(await world.say(DISCORD, "I drive a Trabant"), pinned=True)
    said = await world.say(SLACK, "I keep a quokka", "open:general")
    await world.reply(said, "How sweet.")
    bens = await world.say("slack:T:ben", "Her pet?", "open:general", "2")
    await world.reply(bens, "A quokka.", recalled_messages=[said.id])
    sums = await world.say("slack:T:ben", "2 + 2?", "open:general", "2")
    await world.reply(sums, "Four.")
    await summarise(world, bens, "a quokka")
    await queue_turn(world, said, "quokka.png")
    ana = await world.account(SLACK)
    async with world.db.connection() as conn:
        await accounts.ensure(conn, ana.ref, "Anastasia", "Europe/Oslo")
        await shares.add(conn, ana.id, WORKSPACE, [None])

    assert await forgetter.forget_all(ana) == ErasedCounts(2, facts=1, replies=2, to_others=1)

    dump = await world.dump()
    assert [word for word in ("quokka", "Trabant", "Anastasia", "Oslo") if word in dump] == []
    assert await texts(world) == ["Her pet?", "2 + 2?", "Four."]
    assert await rows(world, "TABLE shares") == await rows(world, "TABLE links") == []
    record = "SELECT account_id, by_id, reason, messages, facts, replies FROM erasures"
    assert await rows(world, record) == [(ana.id, ana.id, "forget all", 2, 1, 2)]


async def test_work_under_way_fails_its_checks_after_forget_all(world, forgetter):
    said = await world.say("ana", "I keep a quokka")
    fact = await world.fact(said)
    async with world.db.connection() as conn:
        thread = await threads.get(conn, said.thread_id)

    await forgetter.forget_all(await world.account("ana"))

    async with world.db.fenced() as conn:
        assert not await fence.is_intact(conn, said=[said])
        assert not await fence.is_intact(conn, fact_ids=[fact.id])
        assert not await fence.is_intact(conn, thread)
        retry = messages.NewMessage(thread, said.account_id, said.text, said.said_at, said.ref)
        assert await messages.add(conn, retry) is None


async def test_quota_and_block_stand_after_forget_all(world, forgetter):
    await world.say(SLACK, "I keep a quokka")
    ana = await world.account(SLACK)
    await rows(world, "INSERT INTO blocks VALUES ('slack:T', %s) RETURNING 1", ana.id)
    await rows(world, "INSERT INTO token_use VALUES (now(), %s, 'x', 1, 9) RETURNING 1", ana.id)

    assert await forgetter.forget_all(ana) == ErasedCounts(messages=1)

    assert (await world.account(SLACK)).id == ana.id
    assert await rows(world, "SELECT account_id FROM blocks") == [(ana.id,)]
    assert await rows(world, "SELECT account_id, tokens FROM token_use") == [(ana.id, 9)]


async def test_forget_thread_takes_only_the_callers_part(world, forgetter):
    said = await world.say("ana", "I keep a quokka", "open:general", "1")
    await world.fact(said)
    await world.reply(said, "Sweet.")
    await world.fact(await world.say("ben", "I row", "open:general", "1"))
    await world.fact(await world.say("ana", "I ski", "open:general", "2"))

    await forgetter.forget_thread(await world.account("ana"), said.thread_id)

    assert await texts(world) == await world.current("ana", "open:general") == ["I row", "I ski"]


async def test_an_admin_reaches_only_their_spaces_channels(world, forgetter):
    await world.fact(await world.say(DISCORD, "Here", "open:general", space=SERVER))
    await world.say(DISCORD, "Elsewhere", "open:general", space=SpaceRef.parse("discord:H"))
    await world.say(SLACK, "In a channel", "closed:team")
    await world.say(SLACK, "In a DM")
    admin = await world.account("discord:9")

    await forgetter.erase_in_space(await world.account(DISCORD), SERVER, admin)
    await forgetter.erase_in_space(await world.account(SLACK), WORKSPACE, admin)

    assert await texts(world) == ["Elsewhere", "In a DM"]
    assert await rows(world, "SELECT DISTINCT by_id FROM erasures") == [(admin.id,)]


async def test_the_operator_erases_one_account_of_a_linked_pair(world, forgetter):
    await world.link(SLACK, DISCORD)
    await world.say(SLACK, "On Slack")
    await world.say(DISCORD, "On Discord")
    await forgetter.erase_account(await world.account(SLACK))
    assert await texts(world) == ["On Discord"]
    assert (await world.account(DISCORD)).linked_id is None


async def test_a_note_goes_with_its_echoes_and_only_for_its_own_space(world, forgetter):
    written = await world.say(f"slack:T:{NOTES_KEY}", "Deploys are on Fridays", "closed:notes")
    await rows(world, "UPDATE rooms SET key = %s RETURNING 1", NOTES_KEY)
    note = await world.fact(written, kind=FactKind.NOTE, pinned=True)
    await world.reply(await world.say(SLACK, "When?"), "On Friday.", recalled_facts=[note.id])
    admin = await world.account(SLACK)

    assert not await forgetter.forget_note(SERVER, note.topic, admin)
    await forgetter.forget_note(WORKSPACE, note.topic, admin)
    assert "Friday" not in await world.dump()
