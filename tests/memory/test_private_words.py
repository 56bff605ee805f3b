from rapport_memory.db import accounts, files, private_words
from rapport_memory.private_words import PrivateWords


async def private_for(world, question, window=(), summary=""):
    async with world.db.connection() as conn:
        return await PrivateWords.of_turn(conn, question, window, summary, None, [])


async def test_private_words_count_while_the_summary_or_a_reply_carries_them(world):
    account = await world.account("ana")
    async with world.db.connection() as conn:
        await accounts.set_paused(conn, account.id, True)
        await world.say("ana", "I applied to Initech", thread_only=True)
        await accounts.set_paused(conn, account.id, False)
    told = await world.say("ana", "my PIN is 4821")
    carrier = await world.reply(told, "4821, and Initech", thread_only=True)
    question = await world.say("ana", "Well?")

    for held, is_private in [
        ({}, False),
        ({"summary": "Ana gave 4821, and applied to Initech."}, True),
        ({"window": [carrier.position]}, True),
    ]:
        private = await private_for(world, question, **held)
        assert private.has_bare_secret("It was 4821.") is is_private
        assert private.repeats_paused("It was Initech.", question.text) is is_private
        assert not private.has_bare_secret("Your PIN is 4821.")  # masking hides that one


async def test_a_file_full_of_secrets_crowds_out_no_message(world, monkeypatch):
    monkeypatch.setattr(private_words, "NEWEST", 2)
    await world.say("ana", "my PIN is 4821")
    async with world.db.connection() as conn:
        file_id = await files.new_id(conn)
    for number in range(3):
        await world.say("ana", f"[Attached file keys.txt]\ntoken=abcd123{number}", file_id=file_id)
    private = await private_for(world, await world.say("ana", "Well?"), summary="She gave 4821.")
    assert private.has_bare_secret("It was 4821.")
