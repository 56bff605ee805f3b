from datetime import timedelta

from rapport_memory.db import accounts
from tests.journeys.test_admin import as_admin

FOR_SPACE, FOR_CHANNEL = "Use METRIC units.", "Answer as a HAIKU."


async def system_after(place, model, user, channel):
    await place.ask(user, channel, "Hello")
    return model.prompts[-1].texts[0]


async def test_instructions_are_set_shown_obeyed_in_order_and_cleared(place, model, world):
    await place.start()
    other = await place.add_channel("other")
    assert "no instructions" in (await as_admin(place, "instruct")).text
    await as_admin(place, f"instruct everywhere {FOR_SPACE}")
    await as_admin(place, f"instruct {FOR_CHANNEL}")
    for text, advice in {"x" * 1501: "within 1,500", "The password is hunter2!x9": "a key"}.items():
        assert advice in (await as_admin(place, f"instruct {text}")).text
    refused = await place.command(place.ana, place.general, "/rapport instruct Be rude.")
    assert "/rapport is for" in refused.text

    system = await system_after(place, model, place.ana, place.general)
    assert system.index("comes first") < system.index(FOR_SPACE) < system.index(FOR_CHANNEL)
    assert await system_after(place, model, place.ben, place.general) == system
    elsewhere = await system_after(place, model, place.ana, other)
    assert FOR_SPACE in elsewhere and FOR_CHANNEL not in elsewhere
    seen = (await place.command(place.ana, place.general, "/memory instructions")).text
    assert FOR_SPACE in seen and FOR_CHANNEL in seen
    assert "METRIC" not in await world.dump(decrypted=False)

    forgetter, admin = place.server.core.memory.forgetter, place.account(place.admin)
    async with place.db.connection() as conn:
        author = await accounts.find(conn, admin)
    await forgetter.forget_all(author)
    assert FOR_CHANNEL in (await as_admin(place, "instruct clear")).text  # it outlasted them
    assert "HAIKU" not in await world.dump()

    await place.command(place.admin, other, f"/rapport instruct {FOR_CHANNEL}")
    [space] = await place.server.bots.inbox.spaces(admin.platform)
    await forgetter.channel_deleted(space, other)
    stored = await world.dump()
    assert "HAIKU" not in stored and "METRIC" in stored
    await forgetter.left(space)
    await forgetter.erase_departed(timedelta())
    assert "METRIC" not in await world.dump()


async def test_a_spaces_instructions_stay_inside_it(on_slack, model):
    place = on_slack
    await place.start()
    await as_admin(place, f"instruct everywhere {FOR_SPACE}")
    guest, partners = place.add_user("Gus", guest=True), await place.add_channel("p", shared=True)
    await place.command(place.admin, partners, f"/rapport instruct {FOR_CHANNEL}")
    outside = await system_after(place, model, place.ana, partners)
    assert FOR_CHANNEL in outside and FOR_SPACE not in outside
    assert FOR_SPACE in await system_after(place, model, place.ana, place.dm(place.ana))
    assert FOR_SPACE not in await system_after(place, model, guest, place.dm(guest))
    seen = (await place.command(guest, partners, "/memory instructions")).text
    assert FOR_CHANNEL in seen and FOR_SPACE not in seen
