import pytest

from tests.fakes.model import in_turn
from tests.running import idle


async def test_it_follows_up_unaddressed_only_while_one_person_is_there(place, model):
    await place.start()
    root = await place.ask(place.ana, place.general, "Hello")
    await place.ask(place.ana, place.general, "And more", thread=root, mention=False)
    bens = await place.say(place.ben, place.general, "Lunch is at one", thread=root)
    anas = await place.say(place.ana, place.general, "Good", thread=root)
    await place.ask(place.ana, place.general, "When is lunch?", thread=root)
    assert place.answers(bens) == place.answers(anas) == []
    assert "Ben: Lunch is at one" in model.prompts[-1].text
    assert model.prompts[-1].last_line == "Ana: When is lunch?"


async def test_someone_that_it_does_not_listen_to_is_a_second_person_too(on_slack):
    place = on_slack
    await place.start(block_people=place.ben)
    root = await place.ask(place.ana, place.general, "Hello")
    await place.say(place.ben, place.general, "Lunch, Ana?", thread=root)
    to_ben = await place.say(place.ana, place.general, "Sure, Ben", thread=root)
    await place.ask(place.ana, place.general, "And you?", thread=root)
    assert place.answers(to_ben) == []


async def test_called_in_it_waits_to_be_addressed_until_it_knows_the_caller_is_alone(on_slack):
    place = on_slack
    await place.start("slack")
    bens = await place.say(place.ben, place.general, "Deploy is Friday")
    own = await place.say(place.ana, place.general, "A note to self")
    for root in (bens, own):
        await place.say(place.ana, place.general, "When?", thread=root, mention=True)
    to_ben = await place.say(place.ana, place.general, "Thanks, Ben", thread=bens)
    await place.acknowledged()
    await place.start("worker")
    await idle(place.db)
    await place.ask(place.ana, place.general, "And then?", thread=own, mention=False)
    assert place.answers(to_ben) == []


async def test_a_thread_opened_on_its_own_answer_has_that_answer(on_slack, model):
    place, dm = on_slack, on_slack.dm(on_slack.ana)
    await place.start()
    model.answer = in_turn("Quokka and zebra.", "Noted.")
    [answer] = place.replies_to(await place.ask(place.ana, dm, "Name two animals"))
    await place.say(place.ana, dm, "Is this true?", thread=answer)
    await place.until(lambda: len(model.prompts) == 2)
    assert '(Quoting you: "Quokka and zebra.")' in model.prompts[-1].text


async def test_called_into_a_thread_it_reads_it_for_that_thread_only(place, model):
    await place.start()
    root = await place.say(place.ben, place.general, "I say deploy is Friday")
    await place.ask(place.ana, place.general, "When do we deploy?", thread=root)
    await place.ask(place.ana, place.general, "Sure?", thread=root)
    assert model.prompts[-1].text.count("Ben: I say deploy is Friday") == 1
    other = await place.say(place.ben, place.general, "Another thread")
    await place.ask(place.ben, place.general, "When is the deploy?", thread=other)
    assert "deploy is Friday" not in model.prompts[-1].text


async def test_its_own_forgotten_replies_are_not_read_back_in(place, model):
    await place.start()
    model.answer = "ZEBRA-41 it is."
    root = await place.ask(place.ana, place.general, "My locker is ZEBRA-41.")
    question = await place.command(place.ana, place.general, "/memory forget all")
    await place.press(place.ana, question, question.buttons[0])
    await place.ask(place.ana, place.general, "Which locker?", thread=root)
    assert "ZEBRA" not in model.prompts[-1].text


async def test_talk_that_it_has_no_part_in_is_not_stored(place, world):
    await place.start()
    root = await place.say(place.ben, place.general, "Gossip about ZEBRA")
    await place.say(place.ana, place.general, "More ZEBRA", thread=root)
    await place.settle(place.ana, place.general)
    assert "ZEBRA" not in await world.dump()


async def test_a_channel_can_be_answered_in_line_and_without_a_mention(place, model):
    await place.start(in_line_channels=place.general, no_mention_channels="*")
    first = await place.ask(place.ana, place.general, "Hello there", mention=False)
    await place.ask(place.ben, place.general, "And me", mention=False)
    assert not place.replies_to(first)[0].thread
    assert "Ana: Hello there" in model.prompts[-1].text


async def test_a_channel_can_keep_to_each_speakers_own_words(place, model):
    await place.start(own_words_channels=place.general)
    await place.ask(place.ben, place.general, "The wifi name is ZEBRA")
    await place.ask(place.ana, place.general, "What is the wifi name?")
    assert "ZEBRA" not in model.prompts[-1].text


async def test_a_file_is_context_for_its_thread_and_teaches_nothing(place, model, world):
    await place.start()
    files = [("a.txt", "text/plain", b"I live in Oslo."), ("b.zip", "application/zip", b"PK")]
    root = await place.ask(place.ana, place.general, "See these", files=files)
    assert "b.zip" in place.ephemerals(place.ana)[-1].text
    await place.ask(place.ana, place.general, "What did it say?", thread=root)
    assert "I live in Oslo." in model.prompts[-1].text
    assert "Oslo" not in (await place.command(place.ana, place.general, "/memory show")).text
    await place.delete(root)
    await place.settle(place.ana, place.general)
    await idle(place.db)
    assert "Oslo" not in await world.dump()


@pytest.mark.parametrize("how", ["reply_to", "forwarded"])
async def test_a_quoted_message_is_context_and_teaches_no_fact(on_discord, model, how):
    place = on_discord
    await place.start()
    claim = await place.say(place.ben, place.general, "I live in Oslo.")
    quote = {how: claim if how == "reply_to" else claim.text}
    await place.ask(place.ana, place.general, "Is this true?", **quote)
    assert "I live in Oslo." in model.prompts[-1].text
    for person in (place.ana, place.ben):
        assert "Oslo" not in (await place.command(person, place.general, "/memory show")).text
