from tests.running import invoke


async def test_an_admin_takes_words_back_for_everyone_across_a_restart(place, model, world):
    root, deals = place.add_user("Root", admin=True), await place.add_channel("deals")
    await place.start()
    model.answer = "Welcome. So the Falcon purchase closes in March."
    plan = ("plan.txt", "text/plain", b"Hire two people.\nBuy Falcon.\n")
    said = await place.ask(place.ana, deals, "Hi all. I lead the Falcon purchase.", files=[plan])
    model.answer = "Noted."
    await place.ask(place.ben, place.dm(place.ben), "I like Falcon WINGS.")

    assert "is for" in (await place.command(place.ben, deals, "/rapport forget falcon")).text
    question = await place.command(root, place.general, "/rapport forget falcon")
    assert "Ana said: I lead the Falcon purchase." in question.text
    assert "Buy Falcon" in question.text and "WINGS" not in question.text
    await place.ask(place.ben, place.general, "Falcon, eh?")
    await place.stop()
    await place.start()
    assert "Forgotten for everyone" in (await place.press(root, question, "Forget")).text

    await place.edit(said, "Hi all! I lead the Falcon purchase.", mention=True)
    await place.ask(place.ana, deals, "What do I lead?", thread=said)
    assert "Hire two people" in model.prompts[-1].text and "Falcon" not in model.prompts[-1].text
    holding = [line for line in (await world.dump()).splitlines() if "falcon" in line.lower()]
    assert holding and all("WINGS" in line for line in holding)


async def test_someone_who_is_no_longer_an_admin_cannot_confirm(on_slack, world):
    place, root = on_slack, on_slack.add_user("Root", admin=True)
    await place.start()
    await place.ask(place.ana, place.general, "Falcon is off.")
    question = await place.command(root, place.dm(root), "/rapport forget falcon")
    await place.change_user(root, is_admin=False)
    await place.acknowledged()
    assert "is for" in (await place.press(root, question, "Forget")).text
    assert "Falcon is off" in await world.dump()


async def test_in_the_terminal_it_is_confirmed_by_typing(env, world, tmp_path):
    await world.say("ana", "Falcon is off.", "open:eng", for_team=True)
    typed = "/rapport forget falcon\n/rapport confirm\n"
    ran = await invoke(env, "chat", cwd=tmp_path, input=typed)
    assert "ana said: Falcon is off." in ran.out and "Type /rapport confirm" in ran.out
    assert "falcon" not in (await world.dump()).lower()
