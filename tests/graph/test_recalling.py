async def test_a_recalled_message_says_what_has_changed_since(talk, model, world):
    said = await world.say("ana", "I drive a Volvo and keep bees", thread="first")
    old = await world.fact(said, "I drive a Volvo", "I drive a Volvo")
    await world.fact(await world.say("ana", "I only cycle now", thread="second"), replaces=old)
    await talk.memory.index.catch_up()
    await talk("Which car do I drive?")
    assert 'keep bees" (old value, no longer true: "I drive a Volvo")' in model.prompts[-1].text
    assert "I only cycle now" in model.prompts[-1].text


async def test_a_follow_up_recalls_what_the_message_before_was_about(talk, model):
    await talk.earlier("Marta was born on 4 June 1990")
    await talk("I need a present for Marta")
    await talk("does she still like it?")
    assert "1990" in model.prompts[-1].texts[-1]
