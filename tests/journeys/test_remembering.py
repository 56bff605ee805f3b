from tests.fakes.model import ToolCall, in_turn
from tests.running import idle


async def test_it_knows_in_the_next_thread_until_it_is_told_to_forget(place, model):
    await place.start()
    dm = place.dm(place.ana)
    told = await place.ask(place.ana, place.general, "I live in Tokyo.")
    asked = await place.ask(place.ana, dm, "What city do I live in?")
    assert "Tokyo" in model.prompts[-1].text
    assert place.answers(told) == place.answers(asked) == ["Noted."]
    assert "Tokyo" in (await place.command(place.ana, dm, "/memory show")).text

    question = await place.command(place.ana, dm, "/memory forget all")
    await place.press(place.ana, question, question.buttons[0])
    await place.ask(place.ana, dm, "What city do I live in?")
    assert "Tokyo" not in model.prompts[-1].text


async def test_what_is_said_in_a_channel_is_known_in_another(place, model):
    random = await place.add_channel("random")
    await place.start()
    await place.ask(place.ana, place.general, "Call me Sam.")
    await place.ask(place.ana, random, "Good morning")
    assert "Sam" in model.prompts[-1].text
    await place.ask(place.ben, random, "What do people call Ana? Sam?")
    assert 'Ana said in #general: "Call me Sam."' in model.prompts[-1].text
    assert "Profile:" not in model.prompts[-1].text


async def test_what_is_said_in_a_dm_stays_there(place, model):
    await place.start()
    await place.ask(place.ana, place.dm(place.ana), "I am job hunting. My salary is 91000.")
    for person, channel in [(place.ana, place.general), (place.ben, place.dm(place.ben))]:
        await place.ask(person, channel, "What do you know of Ana's salary and job?")
        assert "91000" not in model.prompts[-1].text
        assert "hunting" not in model.prompts[-1].text
    assert "91000" not in (await place.command(place.ben, place.general, "/memory show")).text
    assert "/memory share" in model.prompts[-2].texts[0]


async def test_a_private_channel_keeps_its_words(place, model):
    secret = await place.add_channel("secret", private=True)
    await place.start()
    await place.ask(place.ana, secret, "I live in Tokyo.")
    await place.ask(place.ana, place.general, "Where do I live?")
    assert "Tokyo" not in model.prompts[-1].text


async def test_one_persons_search_reaches_neither_the_next_speaker_nor_the_summary(place, model):
    random = await place.add_channel("random")
    await place.start(team_memory=False, prompt_tokens=2000)
    await place.ask(place.ana, random, "My locker is ZEBRA-41.")
    model.answer = in_turn(ToolCall("search_memory", {"query": "locker"}), "Done.")
    root = await place.ask(place.ana, place.general, "Look it up")
    assert "ZEBRA-41" in model.prompts[-1].tool_results[0]
    since = len(model.requests)
    for _ in range(3):
        await place.ask(place.ben, place.general, "Which locker? " + "blah " * 300, thread=root)
    assert any(request.kind == "plain" for request in model.requests[since:])
    assert not any("ZEBRA" in request.text for request in model.requests[since:])


async def test_a_deleted_message_is_forgotten_and_an_edited_one_relearned(place, model):
    await place.start()
    dm = place.dm(place.ana)

    async def shows(word):
        await place.settle(place.ana, dm)
        return word in (await place.command(place.ana, dm, "/memory show")).text

    said = await place.ask(place.ana, dm, "I live in Oslo.")
    await place.edit(said, "I live in Porto.")
    assert await shows("Porto")
    assert not await shows("Oslo")
    await place.delete(said)
    assert not await shows("Porto")
    assert "Porto" not in model.prompts[-1].text


async def test_a_command_can_be_written_as_a_message_and_is_answered_in_private(place, model):
    await place.start()
    root = await place.ask(place.ana, place.general, "I live in Tokyo.")
    said = await place.say(place.ana, place.general, "memory show", thread=root, mention=True)
    await place.until(lambda: any("Tokyo" in card.text for card in place.ephemerals(place.ana)))
    await idle(place.db)
    assert place.answers(said) == []
    assert len(model.prompts) == 1
    sentence = await place.ask(place.ana, place.general, "memory leaks are hard, right?")
    assert place.answers(sentence) == ["Noted."]


async def test_the_model_can_only_propose_forgetting(place, model):
    await place.start()
    dm = place.dm(place.ana)
    await place.ask(place.ana, dm, "I live in Tokyo.")
    model.answer = in_turn(ToolCall("forget_memory", {"about": "where I live"}), "Please confirm.")
    await place.ask(place.ana, dm, "Forget where I live")
    assert "Tokyo" in (await place.command(place.ana, dm, "/memory show")).text
    card = place.ephemerals(place.ana)[-1]
    await place.press(place.ana, card, card.buttons[0])
    assert "Tokyo" not in (await place.command(place.ana, dm, "/memory show")).text


async def test_a_pause_stops_learning_and_recall_but_not_the_thread(place, model):
    await place.start()
    dm = place.dm(place.ana)
    await place.ask(place.ana, place.general, "I live in Tokyo.")
    await place.command(place.ana, dm, "/memory pause")
    await place.ask(place.ana, dm, "My cat is Miso.")
    await place.ask(place.ana, dm, "Where do I live?")
    assert "Miso" in model.prompts[-1].text
    assert "Tokyo" not in model.prompts[-1].text
    await place.command(place.ana, dm, "/memory resume")
    await place.command(place.ana, dm, "/memory new")
    await place.ask(place.ana, dm, "What is my cat called?")
    assert "Miso" not in model.prompts[-1].text


async def test_first_contact_is_explained_once_to_that_person(place):
    await place.start()
    await place.ask(place.ana, place.general, "Hello")
    await place.ask(place.ana, place.general, "Hello again")
    [greeting] = place.ephemerals(place.ana)
    assert "/memory show" in greeting.text
    assert place.ephemerals(place.ben) == []


async def test_a_private_memory_is_offered_to_the_asker_alone(on_slack, model):
    place = on_slack
    await place.start()
    dm = place.dm(place.ana)
    await place.ask(place.ana, dm, "I live in Tokyo.")
    await place.ask(place.ana, place.general, "Explain DNS")
    assert not place.ephemerals(place.ana)[-1].buttons
    await place.ask(place.ana, place.general, "Where do I live?")
    offer = place.ephemerals(place.ana)[-1]
    assert list(offer.buttons) == ["Answer me privately", "Use in this workspace"]

    model.answer = "In private."
    await place.press(place.ana, offer, "Answer me privately")
    await place.until(lambda: place.bot_messages(dm)[-1].text == "In private.")
    await idle(place.db)
    assert "Tokyo" in model.prompts[-1].text
    assert model.prompts[-1].last_line == "Where do I live?"

    await place.ask(place.ana, place.general, "Where do I live?")
    assert "Tokyo" not in model.prompts[-1].text
    await place.press(place.ana, place.ephemerals(place.ana)[-1], "Use in this workspace")
    offers = len(place.ephemerals(place.ana))
    await place.ask(place.ana, place.general, "Where do I live?")
    assert "Tokyo" in model.prompts[-1].text
    assert len(place.ephemerals(place.ana)) == offers


async def test_a_failed_lookup_counts_as_external_for_that_turn_only(on_slack, model):
    place = on_slack
    random = await place.add_channel("random")
    await place.start()
    await place.ask(place.ana, place.general, "I live in Tokyo.")
    place.fail("conversations.info", "error", times=100)
    await place.ask(place.ana, random, "Where do I live?")
    assert "Tokyo" not in model.prompts[-1].text
    place.api.failures.clear()
    await place.ask(place.ana, random, "Where do I live?")
    assert "Tokyo" in model.prompts[-1].text
