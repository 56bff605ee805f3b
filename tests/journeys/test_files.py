"""Documents and images, from the message that brings them to their erasure."""

import json
import re
from datetime import timedelta

import pytest
from langchain_core.tools import tool

from rapport_bots.files import limits, reader
from rapport_memory.refs import MessageRef, Platform, SpaceRef
from tests.fakes.model import Failure, ToolCall, in_turn
from tests.running import idle, invoke, until
from tests.samples import parse_here, pdf, picture, word, workbook

LEASE = ("lease.pdf", "application/pdf", pdf("Lease for Unit 4.", "The deposit is 900 quokkas."))
SHOT = ("shot.png", "image/png", picture())
PAGES = ["Rule 1 applies to all of the members.\n" * 7 + f"See {n}." for n in range(1, 118)]
PAGES[89] += "\nThe harbour master is Okapi."
BOOK = ("book.pdf", "application/pdf", pdf(*PAGES))


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(reader, "parse_apart", parse_here)


def images_in(request):
    return len(request.having("image_url"))


def reads(number=None, **arguments):
    """Have the model call `read_file` once, on the file that its prompt names last."""

    def answer(request):
        if request.tool_results:
            return "Done."
        file = number or re.findall(r"(?:, number|\(file|\" \() ?(\d+)", request.text)[-1]
        return ToolCall("read_file", {"file": int(file), **arguments})

    return answer


async def indexed(place):
    async def is_done():
        async with place.db.connection() as conn:
            return not await conn.execute("SELECT FROM message_search WHERE embedder = 0")

    await until(is_done)


async def test_office_files_are_read_and_stay_for_a_second_question(place, model, world):
    await place.start()
    files = [
        ("form.pdf", "application/pdf", pdf("Application", fields={"Name": "Zoë Wombat"})),
        ("memo.docx", "application/octet-stream", word("The launch is in Porto.")),
        ("sums.xlsx", "", workbook(One=[["Tea", 3]], Two=[["Rent", 1200.5]])),
        ("names.csv", "text/csv", "name;city\r\nMüller;Köln\r\n".encode("cp1252")),
    ]
    root = await place.ask(place.ana, place.general, "Check these", files=files)
    await place.ask(place.ana, place.general, "And the total?", thread=root)
    for prompt in model.prompts[-2:]:
        for words in ("Name: Zoë Wombat", "in Porto", "[sheet Two]\nRent,1200.5", "Müller;Köln"):
            assert prompt.text.count(words) == 1
    assert not re.search("Wombat|memo.docx", await world.dump(decrypted=False))


async def test_a_passage_is_recalled_with_its_name_and_page_only_where_it_may_be(
    place, model, quick
):
    await place.start()
    ana, dm = place.ana, place.dm(place.ana)
    await place.ask(ana, dm, "Keep this", files=[LEASE])
    await indexed(place)
    await place.command(ana, dm, "/memory new")
    model.answer = reads(page="1")
    await place.ask(ana, dm, "How many quokkas is the deposit?")
    [number] = re.findall(r'"lease.pdf, page 2" \(file (\d+)\): "The dep', model.prompts[-1].text)
    assert "Lease for Unit 4." in model.prompts[-1].tool_results[0]

    model.answer = reads(number)
    for person, channel in ((ana, place.general), (place.ben, place.dm(place.ben))):
        await place.ask(person, channel, "How much is the deposit?")
        assert "no such file" in model.prompts[-1].tool_results[0]
        assert not re.search("900|lease.pdf|Unit 4", model.prompts[-1].text)


@pytest.mark.parametrize("how", [{"page": 90}, {"query": "harbour master"}], ids=str)
async def test_a_question_about_page_90_and_the_notice_of_what_was_read(place, model, quick, how):
    await place.start(prompt_tokens=8000)
    model.answer = reads(**how)
    await place.ask(place.ana, place.dm(place.ana), "Who runs the port?", files=[BOOK])
    before, after = model.prompts[-2:]
    assert "Okapi" not in before.text and "left out for lack of room: page " in before.text
    assert "[page 90]" in after.tool_results[0] and "Okapi" in after.tool_results[0]
    assert max(before.tokens, after.tokens) <= 8000
    missing = sum(len(page) for page in PAGES if page not in before.text + after.text)
    told = place.ephemerals(place.ana)[-1].text
    assert f"{missing:,} of its {sum(map(len, PAGES)):,} characters" in told
    assert re.search(r"to page 89[;)]", told)


async def test_a_model_without_tools_is_shown_the_pages_that_match(on_slack, model, quick):
    await on_slack.start(prompt_tokens=4000)
    dm = on_slack.dm(on_slack.ana)
    model.answer = lambda request: Failure(400) if "tools" in request.body else "Done."
    await on_slack.ask(on_slack.ana, dm, "Read this", files=[BOOK])
    await indexed(on_slack)
    await on_slack.ask(on_slack.ana, dm, "Who is the harbour master?")
    assert "Okapi" in model.prompts[-1].text


async def test_a_long_file_is_whole_while_in_use_and_then_left_to_the_tool(
    on_slack, model, world, quick
):
    place, dm = on_slack, on_slack.dm(on_slack.ana)
    await place.start(prompt_tokens=64_000)
    summaries = place.server.bots.assistant.summarizer
    await place.ask(place.ana, dm, "Read this", files=[BOOK])
    for verdict in ("1", "none"):  # which documents are still in use
        model.plain = verdict
        for _ in range(8):
            await place.ask(place.ana, dm, "Go on")
            await summaries.wait()
        assert all(page in model.prompts[-1].text for page in PAGES) == (verdict == "1")
        assert (await world.dump()).count("Okapi") == 1  # no checkpoint has a copy
    model.answer = reads(page="90")
    await place.ask(place.ana, dm, "Once more")
    assert "Okapi" in model.prompts[-1].tool_results[0]


async def test_an_image_stays_for_anyones_follow_up(place, model, world, quick):
    await place.start()
    root = await place.ask(place.ana, place.general, "What is this?", files=[SHOT])
    await place.ask(place.ben, place.general, "And the left half?", thread=root)
    assert images_in(model.prompts[-1]) == 1 and "shot.png" in model.prompts[-1].text
    assert "IHDR" in await world.dump() and "IHDR" not in await world.dump(decrypted=False)
    await place.delete(root)
    await place.settle(place.ana, place.general)
    assert "IHDR" not in await world.dump()


async def test_a_model_that_refuses_an_image_is_not_sent_it_again(on_slack, model, quick):
    await on_slack.start()
    model.answer = lambda request: Failure(400) if images_in(request) else "Done."
    root = await on_slack.ask(on_slack.ana, on_slack.general, "Look", files=[SHOT])
    assert "does not accept images" in on_slack.ephemerals(on_slack.ana)[-1].text
    asked = len(model.prompts)
    await on_slack.ask(on_slack.ana, on_slack.general, "And the left half?", thread=root)
    [again] = model.prompts[asked:]
    assert "shot.png" in again.text and "cannot be shown" in again.text and "tools" in again.body


async def test_images_that_a_smaller_prompt_has_no_room_for_are_not_taken_for_refused(
    on_slack, model, quick
):
    place, dm = on_slack, on_slack.dm(on_slack.ana)
    await place.start(prompt_tokens=32_000, disabled_commands="remind")
    model.answer = in_turn(Failure(413, message="Request too large"), "Done.")
    await place.ask(place.ana, dm, "Read", files=[("scan.pdf", "application/pdf", pdf(scans=12))])
    assert images_in(model.prompts[-2]) > images_in(model.prompts[-1]) > 0
    told = " ".join(card.text for card in place.ephemerals(place.ana))
    assert "I left out page" in told and "does not accept images" not in told


async def test_a_scans_pages_count_towards_the_budget_and_can_be_turned_to(on_slack, model, quick):
    await on_slack.start(prompt_tokens=4000)
    model.answer = reads(page="8")
    scan = ("scan.pdf", "application/pdf", pdf(scans=14))
    await on_slack.ask(on_slack.ana, on_slack.dm(on_slack.ana), "Read", files=[scan])
    before, after = model.prompts[-2:]
    assert 1 <= images_in(before) < 7 and "page 8:]" not in before.text
    assert 'The image of "scan.pdf", page 8:]' in after.text
    assert "to page 7" in on_slack.ephemerals(on_slack.ana)[-1].text


@pytest.mark.parametrize("where", ["root", "reply", "aside"])
async def test_a_colleagues_file_in_a_thread_is_read_and_stays_theirs(
    place, model, world, quick, where
):
    await place.start()
    ana, ben, general = place.ana, place.ben, place.general
    if where == "root":
        root = bens = await place.say(ben, general, "", files=[LEASE, SHOT])
    else:
        root = await (place.ask if where == "aside" else place.say)(ana, general, "Any drafts?")
        bens = await place.say(ben, general, "Mine", thread=root, files=[LEASE, SHOT])
    for question in ("Review this", "And the deposit?"):
        await place.ask(ana, general, question, thread=root)
        prompt = model.prompts[-1]
        assert prompt.text.count("900 quokkas") == images_in(prompt) == 1
        assert re.search(r'"lease.pdf", number \d+, from Ben', prompt.text)
    await place.delete(bens)
    await place.settle(ana, general)
    assert "quokkas" not in await world.dump()


def forward_of(place, message):
    if hasattr(place, "workspace"):
        share = {"is_share": True, "channel_id": place.general, "ts": message.key, "text": "Draft"}
        return {"attachments": [share | {"files": [message.files[0].json()]}]}
    return {"forwarded": "Draft", "forwarded_files": message.files}


async def forget(place, person, channel, what):
    question = await place.command(person, channel, f"/memory forget {what}")
    await place.press(person, question, question.buttons[0])


@pytest.mark.parametrize("how", ["deleted", "forgotten"])
async def test_a_forwarded_file_stays_in_its_thread_and_goes_without_the_original(
    place, model, world, quick, how
):
    await place.start()
    ana, dm = place.ana, place.dm(place.ana)
    bens = await place.say(place.ben, place.general, "Draft", files=[LEASE])
    asked = await place.ask(ana, dm, "Review this", **forward_of(place, bens))
    assert "900 quokkas" in model.prompts[-1].text
    await indexed(place)
    await place.command(ana, dm, "/memory new")
    await place.ask(ana, dm, "How much is the deposit?")
    assert "900 quokkas" not in model.prompts[-1].text

    await (place.delete(asked) if how == "deleted" else forget(place, ana, dm, "lease.pdf"))
    await place.settle(ana, dm)
    assert "quokkas" not in await world.dump()
    await place.ask(ana, place.general, "Review this", thread=bens)
    assert "900 quokkas" in model.prompts[-1].text


async def test_a_file_that_is_forwarded_earlier_in_a_thread_goes_with_its_original(
    on_slack, model, world, quick
):
    place, ben, general = on_slack, on_slack.ben, on_slack.general
    await place.start()
    original = await place.say(ben, general, "Draft", files=[LEASE])
    root = await place.say(ben, general, "FYI", files=[SHOT], **forward_of(place, original))
    await place.ask(place.ana, general, "Review this", thread=root)
    await place.edit(root, "For your information")
    await place.ask(place.ana, general, "And the deposit?", thread=root)
    assert "900 quokkas" in model.prompts[-1].text
    await place.delete(original)
    await place.settle(place.ana, general)
    assert not re.search("quokkas|lease.pdf", await world.dump())


async def test_a_file_that_is_replied_to_stays_its_authors(on_discord, model, world, quick):
    place, ana, general = on_discord, on_discord.ana, on_discord.general
    await place.start()
    bens = await place.say(place.ben, general, "", files=[LEASE])
    asked = await place.ask(ana, general, "Review this", reply_to=bens)
    assert re.search(r'"lease.pdf", number \d+, from Ben', model.prompts[-1].text)
    await place.ask(ana, general, "Shorter", thread=asked, mention=False)  # she is alone there

    await forget(place, place.ben, general, "all")
    await place.ask(ana, general, "Once more", reply_to=bens)
    assert "needs attaching again" in model.prompts[-1].text
    assert "quokkas" not in await world.dump()


async def test_a_colleagues_deleted_file_takes_its_name_along(place, model, world, quick):
    await place.start()
    root = await place.say(place.ben, place.general, "Drafts", files=[LEASE, SHOT])
    await place.ask(place.ana, place.general, "Review this", thread=root)
    await place.delete_file(root, "lease.pdf")
    await place.ask(place.ana, place.general, "And now?", thread=root)
    assert "shot.png" in model.prompts[-1].text
    assert "lease.pdf" not in model.prompts[-1].text + await world.dump()


async def test_a_shared_channels_earlier_file_is_read_under_its_name(on_slack, model, quick):
    place = on_slack
    await place.start()
    root = await place.say(place.ben, place.general, "Drafts")
    bare = {"id": place.methods.add_file(*LEASE).id, "file_access": "check_file_info"}
    place.said_unheard(place.ben, root, "Mine", files=[bare])
    await place.ask(place.ana, place.general, "Review this", thread=root)
    assert '[Attached file "lease.pdf"' in model.prompts[-1].text


async def test_a_file_follows_its_channel_to_a_new_id(on_slack, world, quick):
    place = on_slack
    await place.start()
    asked = await place.ask(place.ana, place.general, "Read", files=[LEASE])
    inbox, space = place.server.bots.inbox, SpaceRef(Platform.SLACK, place.team)
    await inbox.channel_moved(space, place.general, "C0MOVED")
    await inbox.files_changed(MessageRef("C0MOVED", asked.key), [])
    assert "quokkas" not in await world.dump()


async def test_an_imported_forward_still_goes_with_its_message(on_slack, world, quick):
    place, anas, bens = on_slack, on_slack.dm(on_slack.ana), on_slack.dm(on_slack.ben)
    await place.start()
    await place.ask(place.ana, anas, "ZEBRA", attachments=[{"is_share": True, "text": "Okapi"}])
    await place.command(place.ana, anas, "/memory export")
    *_, export = place.files(place.ana)[-1]
    await forget(place, place.ana, anas, "all")
    shown = len(place.ephemerals(place.ben))
    await place.say(place.ben, bens, "memory import", files=[("a.jsonl", "text/plain", export)])
    await place.until(lambda: place.ephemerals(place.ben)[shown:])
    await idle(place.db)
    assert "Okapi" in await world.dump()
    await forget(place, place.ben, bens, "ZEBRA")
    assert "Okapi" not in await world.dump()


async def test_a_file_that_is_replied_to_is_stored_once_and_goes_with_its_message(
    on_discord, model, world, quick
):
    place = on_discord
    await place.start(in_line_channels=place.general)
    bens = await place.say(place.ben, place.general, "", files=[LEASE])
    for _ in range(2):
        await place.ask(place.ana, place.general, "Review this", reply_to=bens)
        assert model.prompts[-1].text.count("900 quokkas") == 1
    assert (await world.dump()).count("900 quokkas") == 1
    await place.delete(bens)
    await place.settle(place.ana, place.general)
    assert "quokkas" not in await world.dump()


async def test_a_forgotten_file_is_not_fetched_again_for_a_thread_under_it(
    on_slack, model, world, quick
):
    place, dm = on_slack, on_slack.dm(on_slack.ana)
    await place.start()
    root = await place.ask(place.ana, dm, "Read this", files=[BOOK])
    shown = await place.command(place.ana, dm, "/memory show book.pdf")
    assert "1 message match" in shown.text and shown.text.count("In book.pdf") == 1
    question = await place.command(place.ana, dm, "/memory forget book.pdf")
    assert "erase what I kept from 1 file" in question.text
    await place.press(place.ana, question, question.buttons[0])
    await place.ask(place.ana, dm, "And?", thread=root)
    assert "Rule 1" not in model.prompts[-1].text + await world.dump()


async def test_files_past_the_limit_are_named(on_slack, model, quick):
    await on_slack.start()
    files = [(f"{n}.txt", "text/plain", b"Text %d." % n) for n in range(limits.FILES + 1)]
    await on_slack.ask(on_slack.ana, on_slack.dm(on_slack.ana), "Read", files=files)
    assert "Text 9." in model.prompts[-1].text and "Text 10." not in model.prompts[-1].text
    assert "10.txt" in model.prompts[-1].text
    assert "10.txt" in on_slack.ephemerals(on_slack.ana)[-1].text


async def test_files_expire_with_their_message(on_slack, world, quick):
    await on_slack.start()
    await on_slack.ask(on_slack.ana, on_slack.dm(on_slack.ana), "Read", files=[LEASE, SHOT])
    async with on_slack.db.connection() as conn:
        await conn.execute("UPDATE messages SET stored_at = '2001-01-01' WHERE file_id IS NULL")
    await on_slack.server.core.memory.forgetter.expire(timedelta(days=1))
    assert not re.search("quokkas|IHDR|lease", await world.dump())


async def test_files_travel_in_an_export_and_still_go_with_their_message(
    on_slack, model, world, quick
):
    place, bens = on_slack, on_slack.dm(on_slack.ben)
    await place.start()
    await place.ask(place.ana, place.dm(place.ana), "Mind ZEBRA", files=[LEASE, SHOT])
    await place.command(place.ana, place.dm(place.ana), "/memory export")
    *_, export = place.files(place.ana)[-1]
    passages = [each for each in map(json.loads, export.splitlines()) if "file" in each]
    assert [each["file"]["number"] for each in passages] == [1, 1, 2]
    await place.server.core.memory.forgetter.forget_all(
        await world.account(place.account(place.ana))
    )

    await place.say(place.ben, bens, "memory import", files=[("a.jsonl", "text/plain", export)])
    await place.until(lambda: place.ephemerals(place.ben))
    await idle(place.db)
    await indexed(place)
    assert "IHDR" in await world.dump()
    await place.ask(place.ben, bens, "How many quokkas is the deposit?")
    assert '"lease.pdf, page 2"' in model.prompts[-1].text
    question = await place.command(place.ben, bens, "/memory forget ZEBRA")
    await place.press(place.ben, question, question.buttons[0])
    assert not re.search("900 quokkas|IHDR", await world.dump())


@tool
def read_file(path: str) -> str:
    """An operator's own."""
    return "From the disk."


async def test_an_operators_tool_keeps_the_name_read_file(on_slack, model):
    await on_slack.start(tools=f"{__name__}:read_file")
    model.answer = lambda r: "Done." if r.tool_results else ToolCall("read_file", {"path": "a"})
    await on_slack.ask(on_slack.ana, on_slack.general, "Open it")
    assert model.prompts[-1].tool_results == ["From the disk."]
    assert "rapport_read_file" in str(model.prompts[-1].body["tools"])


async def test_the_terminal_attaches_by_option_and_by_command(env, tmp_path, model, world, quick):
    (tmp_path / "lease.pdf").write_bytes(LEASE[2])
    (tmp_path / "my notes.txt").write_text("Buy oolong.")
    lines = ["Read this", "/attach nothing.txt", r"/attach my\ notes.txt", "And this", "Thanks"]
    done = await invoke(env, "chat", "--attach", "lease.pdf", input="\n".join(lines), cwd=tmp_path)
    assert [("900 quokkas" in each.text, each.text.count("oolong")) for each in model.prompts] == [
        (True, 0),
        (True, 1),
        (True, 1),
    ]
    assert "There is no file nothing.txt" in done.out and str(tmp_path) not in await world.dump()
    failed = await invoke(env, "chat", "--attach", "nothing.txt", cwd=tmp_path)
    assert failed.code and "There is no file nothing.txt" in failed.err


async def test_a_files_secrets_serve_its_thread_and_no_other(on_slack, model, quick):
    place, dm = on_slack, on_slack.dm(on_slack.ana)
    await place.start()
    key = "-----BEGIN PRIVATE KEY-----\n" + "hunter\n" * 400 + "-----END PRIVATE KEY-----"
    notes = f"Staging password: hunter_22\n{'Deploys are on Tuesdays. ' * 60}\n{key}"
    await place.ask(place.ana, dm, "Keep this", files=[("ops.txt", "", notes.encode())])
    assert notes in model.prompts[-1].text
    [number] = re.findall(r", number (\d+)", model.prompts[-1].text)
    await indexed(place)
    await place.command(place.ana, dm, "/memory new")
    model.answer = reads(number)
    await place.ask(place.ana, dm, "What is the staging password, and the private key?")
    assert "on Tuesdays" in model.prompts[-1].tool_results[0]
    assert "hunter" not in model.prompts[-1].text


async def test_an_earlier_image_keeps_its_place_under_a_cache_mark(on_slack, model, quick):
    await on_slack.start(model="scripted-claude")
    root = await on_slack.ask(on_slack.ana, on_slack.general, "Look", files=[SHOT])
    await on_slack.ask(on_slack.ana, on_slack.general, "And the left half?", thread=root)
    assert images_in(model.prompts[-1]) == 1 and len(model.prompts[-1].having("cache_control")) == 2
