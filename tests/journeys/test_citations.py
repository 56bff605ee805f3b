import asyncio
import re

from rapport_bots.turns.reply_sink import ReplySink
from rapport_graph.turn import SourceChanged
from tests.fakes.model import ToolCall, in_turn
from tests.journeys.test_following import kept
from tests.journeys.test_team import make_private
from tests.running import idle, invoke

NEWS, QUESTION = "Deploys moved to Tuesdays.", "When are deploys?"
LINK = re.compile(r"\[([^\]]+)\]\(<?(https?://[^>)]+)>?\)")


def label_of(request, words):
    return re.search(rf"{words}.*?(\[src:\w+\])", request.text)[1]


def links_in(place, message):
    """Give each link's words, and its target with no dots, which is how Slack writes a key."""
    return [(words, url.replace(".", "")) for words, url in LINK.findall(*place.answers(message))]


async def test_an_answer_links_to_a_colleagues_message_and_why_lists_it(place, model, world):
    eng = await place.add_channel("eng")
    await place.start()
    await place.ask(place.ben, eng, "I ask about deploys a lot.")
    news = await place.ask(place.ana, eng, NEWS)
    more = asyncio.Event()

    def citing(request):
        label = label_of(request, "Tuesdays")
        return [f"On Tuesdays {label[:6]}", more, f"{label[6:]}. Always [src:m999]."]

    model.answer = citing
    asked = await place.say(place.ben, place.general, QUESTION, mention=True)
    await place.until(lambda: "On Tuesdays" in [m.text.strip() for m in place.bot_messages()])
    more.set()
    await place.answered(asked)
    [(words, url)] = links_in(place, asked)
    assert words.startswith("Ana in #eng, ") and news.key.replace(".", "") in url
    assert place.answers(asked)[0].endswith("). Always.")
    assert not (place.pings or place.unfurls)
    assert not re.search(r"a lot.*\[src", model.prompts[-1].text)  # his own words

    why = (await place.command(place.ben, place.general, "/memory why")).text
    assert why.index("Cited") < why.index(f"Ana said: {NEWS}") < why.index("a lot")
    assert "[src:" not in await world.dump()

    model.answer = f"See {LINK.search(place.answers(asked)[0])[0]}."
    again = await place.ask(place.ben, place.general, "Thanks!", thread=asked)
    assert "On Tuesdays. Always." in model.prompts[-1].texts
    assert place.answers(again) == [f"See {words}."]  # that address was in no prompt

    await place.delete(news)
    await place.settle(place.ana, eng)
    assert NEWS not in (await place.command(place.ben, place.general, "/memory why")).text


async def test_a_file_that_a_tool_read_is_linked_also_after_a_crash(place, model, monkeypatch):
    eng = await place.add_channel("eng")
    await place.start()
    files = [("runbook.txt", "text/plain", b"Restart the broker with kick.sh.")]
    posted = await place.ask(place.ana, eng, "Here it is.", files=files)
    send = ReplySink.send

    async def crash_once(*arguments):
        monkeypatch.setattr(ReplySink, "send", send)
        raise RuntimeError

    def answer(request):
        if not request.tool_results:
            return ToolCall("read_file", {"file": 1})
        return f"Use kick.sh {label_of(request, 'Attached file')}."

    monkeypatch.setattr(ReplySink, "send", crash_once)
    model.answer = answer
    asked = await place.ask(place.ben, place.general, "What does the runbook say?")
    await idle(place.db)
    [(words, url)] = links_in(place, asked)
    assert words.startswith("runbook.txt, from Ana in #eng") and posted.key.replace(".", "") in url
    assert len(model.prompts) == 3


async def test_an_answer_that_is_written_again_has_none_of_the_firsts_links(
    on_slack, model, monkeypatch
):
    place, eng, send = on_slack, await on_slack.add_channel("eng"), ReplySink.send
    await place.start()
    await place.ask(place.ana, eng, NEWS)

    async def erased_first(sink, text, recorded):
        monkeypatch.setattr(ReplySink, "send", send)
        model.answer = "Ask me another."
        async with place.db.connection() as conn:
            await conn.execute("DELETE FROM messages WHERE id = %s", [recorded.id])
        raise SourceChanged

    monkeypatch.setattr(ReplySink, "send", erased_first)
    model.answer = lambda request: f"Tuesdays {label_of(request, 'Tuesdays')}."
    asked = await place.ask(place.ben, place.general, QUESTION)
    assert place.answers(asked) == ["Ask me another."]


async def test_why_keeps_back_a_source_whose_channel_has_turned_private(on_slack, model):
    place, eng = on_slack, await on_slack.add_channel("eng")
    await place.start()
    await place.ask(place.ana, eng, NEWS)
    model.answer = in_turn(ToolCall("search_memory", {"query": "deploys"}), "Tuesdays [src:m1].")
    asked = await place.ask(place.ben, place.dm(place.ben), QUESTION)
    assert label_of(model.prompts[-1], "#1, ") == "[src:m1]" and links_in(place, asked)
    assert NEWS in (await place.command(place.ben, place.dm(place.ben), "/memory why")).text

    make_private(place, eng)
    await place.acknowledged()
    why = (await place.command(place.ben, place.dm(place.ben), "/memory why")).text
    assert NEWS not in why and "#eng" not in why and "Not shown: 1 memory" in why


async def test_the_terminal_names_who_where_and_when(env, model, tmp_path):
    await invoke(env, "chat", "--user", "ana", "--room", "open:eng", cwd=tmp_path, input=NEWS)
    model.answer = lambda request: f"On Tuesdays {label_of(request, 'Tuesdays')}."
    ran = await invoke(env, "chat", cwd=tmp_path, input=f"{QUESTION}\n/memory why\n")
    assert re.search(r"On Tuesdays \(ana in #eng, \d+ \w+ \d{4}\)\.", ran.out)
    assert f"Cited\n  ana said: {NEWS}" in ran.out


async def test_followed_talk_is_cited_until_an_admin_takes_it_back(place, model, world):
    root, eng = place.add_user("Root", admin=True), await place.add_channel("eng")
    await place.start()
    await place.command(root, eng, "/rapport follow")
    await idle(place.db)
    news = await place.say(place.ana, eng, NEWS)
    await kept(place, 1)
    model.answer = lambda request: f"Deploys moved to Tuesdays {label_of(request, 'Tuesdays')}."
    [(_, url)] = links_in(place, await place.ask(place.ben, place.general, QUESTION))
    assert url.endswith(news.key.replace(".", ""))

    question = await place.command(root, place.general, "/rapport forget deploys moved")
    await place.press(root, question, "Forget")
    await place.redeliver(news)
    model.answer = "Noted."
    await place.settle(place.ben, eng)
    assert "Tuesdays" not in await world.dump()
