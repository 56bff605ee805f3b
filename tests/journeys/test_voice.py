"""A voice message becomes the message's own text, or its sender is told why not."""

import pytest

from tests.fakes.learning import scripted_learning
from tests.fakes.model import Failure

AUDIO = b"OggS not really"


async def test_it_is_transcribed_answered_learned_metered_and_erased(place, model, world):
    await place.start(transcription_model="ears")
    model.transcript, model.structured, dm = (
        "I live in Oslo.",
        scripted_learning,
        place.dm(place.ana),
    )
    said = await place.speak(place.ana, dm, AUDIO)
    await place.answered(said)
    [(name, _, audio, key)] = model.recordings
    assert (name, audio, key) == ("ears", AUDIO, "Bearer test")
    assert model.prompts[-1].last_line == "I live in Oslo."
    assert "not read" not in model.prompts[-1].text
    assert "Oslo" in (await place.command(place.ana, dm, "/memory show")).text
    async with place.db.connection() as conn:
        assert await conn.value("SELECT tokens FROM token_use WHERE purpose = 'transcribe'") > 30
    await place.delete(said)
    await place.settle(place.ana, dm)
    assert "Oslo" not in await world.dump()


async def test_the_chat_models_key_goes_to_no_other_endpoint(on_discord, model):
    place = on_discord
    await place.start(transcription_model="ears", transcription_url=model.url)
    await place.answered(await place.speak(place.ana, place.dm(place.ana), AUDIO))
    assert model.recordings[0][-1] is None


async def test_without_a_transcript_the_sender_is_told(place, model):
    await place.start()
    said = await place.speak(place.ana, place.dm(place.ana), AUDIO)
    await place.answered(said)
    assert "no model set up" in place.answers(said)[0]
    assert not model.prompts


@pytest.mark.parametrize(("transcript", "why"), [(Failure(401), "failed"), (" ", "no words")])
async def test_a_caption_is_answered_though_its_clip_is_not_heard(on_slack, model, transcript, why):
    place, model.transcript = on_slack, transcript
    await place.start(transcription_model="ears")
    await place.answered(await place.speak(place.ana, place.dm(place.ana), AUDIO, text="Agree?"))
    assert why in model.prompts[-1].text and model.prompts[-1].last_line == "Agree?"
    assert any(why in card.text for card in place.ephemerals(place.ana))


async def test_slacks_transcript_is_waited_for_read_whole_and_outlasts_an_edit(on_slack, model):
    place, dm = on_slack, on_slack.dm(on_slack.ana)
    await place.start(transcription_model="ears")
    said = await place.speak(place.ana, dm, AUDIO, "Well, you see.\n" * 10 + "ZEBRA", "Lisen")
    clip = said.files[0].extra
    whole, clip["transcription"] = clip["transcription"], {"status": "processing"}
    await place.until(lambda: "files.info" in place.api.calls)
    clip["transcription"] = whole
    await place.answered(said)
    assert model.prompts[-1].last_line == "Well, you see. " * 10 + "ZEBRA"
    await place.edit(said, "Listen")
    await place.settle(place.ana, dm)
    assert "Listen\nWell" in model.prompts[-1].text and "ZEBRA" in model.prompts[-1].text
    assert not model.recordings


async def test_someone_elses_voice_is_context_and_teaches_nothing(place, model):
    await place.start(transcription_model="ears")
    model.transcript, model.structured = "I live in Oslo.", scripted_learning
    if hasattr(place.fake, "gateway"):
        how = {"reply_to": await place.speak(place.ben, place.general, AUDIO)}
    else:
        how = {"thread": await place.speak(place.ben, place.general, AUDIO, model.transcript)}
    await place.ask(place.ana, place.general, "What does he say?", **how)
    assert "I live in Oslo." in model.prompts[-1].text
    for person in (place.ana, place.ben):
        assert "Oslo" not in (await place.command(person, place.general, "/memory show")).text


async def test_an_earlier_voice_message_with_no_transcript_is_named(place, model):
    await place.start()
    root = await place.speak(place.ben, place.general, AUDIO)
    await place.ask(place.ana, place.general, "Summarise", thread=root)
    assert "[Quoting a voice message]\n> [not transcribed]" in model.prompts[-1].text
