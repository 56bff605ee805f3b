import re
from datetime import timedelta

from rapport_memory.db import accounts, token_use, usage
from rapport_memory.db.usage import UsagePeriod
from rapport_memory.refs import AccountRef, SpaceRef
from tests.journeys.test_admin import admin, as_admin, caller_in  # noqa: F401 - a fixture

# As the first release's workers write it.
RELEASED = """INSERT INTO token_use AS u
    SELECT (now() AT TIME ZONE 'UTC')::date, %s, 'answer', 1, %s
    ON CONFLICT (day, account_id, purpose)
    DO UPDATE SET calls = u.calls + excluded.calls, tokens = u.tokens + excluded.tokens"""


def text_of(card):
    return "\n".join([card.text, *(item.text for item in card.items), card.footer])


async def test_an_admin_sees_the_split_with_thumbs_and_no_private_name(place, model):
    await place.start()
    model.cached_tokens = 7
    said = await place.ask(place.ana, place.general, "I keep bees on the roof.")
    await place.press_under(place.ben, *place.replies_to(said), "👍")
    await place.until(lambda: "👍" in "".join(place.told(place.ben)))
    await place.ask(place.ana, await place.add_channel("layoffs", private=True), "Hello")
    await place.ask(place.ben, place.dm(place.ben), "Hello")

    shown = (await as_admin(place, "usage")).text
    kinds = r"[\d,]+ input, \d+ cached, \d+ output"
    for row in ("answer", "#general", "Ana"):
        assert re.search(f"{row}: {kinds}, 👍 1 👎 0", shown)
    assert re.search(f"learn: {kinds}", shown) and "Private or shared channels: " in shown
    assert "layoffs" not in shown and "Ben" not in shown
    assert ("All DMs" in shown) == (place.account(place.ana).platform == "slack")

    async with place.db.connection() as conn:
        ana = await accounts.find(conn, place.account(place.ana))
        quota = await token_use.today(conn, ana.id)
        assert not await conn.value("SELECT count(*) FROM room_token_use WHERE room_id IS NULL")
    await place.server.core.memory.forgetter.forget_all(ana)
    after = (await as_admin(place, "usage")).text
    assert re.search(f"#general: {kinds}", after)[0] in shown
    assert "Ana" not in after and place.ana not in after
    async with place.db.connection() as conn:
        assert await token_use.today(conn, ana.id) == quota


async def test_many_channels_and_people_fit_and_old_rows_are_named(admin, world):  # noqa: F811
    space, me = SpaceRef.parse("slack:T1"), AccountRef.parse("slack:T1:U1")
    foreign = await world.audience("slack:T2:U9", "open:theirs")
    mine = await world.account(me)
    async with world.db.connection() as conn:
        await conn.execute(
            """WITH r AS (INSERT INTO rooms (space, key, kind)
                SELECT 'slack:T1', 'C' || n, 'open' FROM generate_series(1, 200) n RETURNING id),
            a AS (INSERT INTO accounts (platform, tenant, key)
                SELECT 'slack', 'T1', 'W' || n FROM generate_series(1, 2000) n RETURNING id)
            INSERT INTO room_token_use
            SELECT (now() AT TIME ZONE 'UTC')::date, 'slack:T1', r.id, a.id, 'answer', 100, 20, 3
            FROM r JOIN a ON a.id % 200 = r.id % 200"""
        )
        await token_use.add(conn, token_use.Call(foreign.speaker.id, foreign.room.id, "x", 5, 0, 0))
        await conn.execute(RELEASED, [foreign.speaker.id, 9])
        await token_use.add(conn, token_use.Call(mine.id, None, "answer", 1, 0, 0))
        await conn.execute(RELEASED, [mine.id, 4_000])
        assert await usage.unsplit(conn, UsagePeriod(1)) == 4_009

    caller = caller_in(space, me)
    shown = text_of(await admin.run(caller, "usage"))
    assert "Today: 0 answers to 0 people, 250,000 tokens" in shown
    assert "195 more: 195,000 input, 39,000 cached, 5,850 output" in shown
    assert "1,995 more" in shown and "leave out 4,000 tokens" in shown
    assert len(shown) < 2_000 and "theirs" not in shown
    last = await admin.press(caller, "rapport:usage:people week 999")
    assert "Page 100 of 100" in last.footer and [b.label for b in last.buttons] == ["Previous"]
    assert "Type /rapport usage" in (await admin.run(caller, "usage everything")).text

    async with world.db.connection() as conn:
        await conn.execute("UPDATE room_token_use SET day = day - 3")
        await token_use.anonymise(conn, older_than=timedelta(days=2))
    people = text_of(await admin.run(caller, "usage people"))
    assert "Nobody in particular: 200,000 input" in people and "W1" not in people
