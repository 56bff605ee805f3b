"""Turns that no platform message began."""

from datetime import UTC, datetime, timedelta

from rapport_bots.turns.unprompted import queue_notice, queue_question
from rapport_memory.db import access, messages, threads
from rapport_memory.refs import MessageRef
from tests.running import idle


async def test_a_notice_and_a_question_on_someones_behalf(place, model):
    await place.start()
    asked = await place.ask(place.ana, place.general, "Who waters the ferns?")
    jobs, ping = place.server.core.queue, f"<@{place.ana}>"
    async with place.db.connection() as conn:
        source = await messages.find(conn, MessageRef(asked.channel, asked.key))
        thread = await threads.get(conn, source.thread_id)

    async def posted_after(queue, text, **how):
        before = place.bot_messages()
        async with place.db.fenced() as conn:
            await queue(conn, jobs, thread, source.account_id, text, **how)
        await idle(place.db)
        return [each for each in place.bot_messages() if each not in before]

    place.fail("post", "lost_response")
    due_at = datetime.now(UTC) - timedelta(hours=3)
    text = f"Ferns, <@{place.ben}> @everyone"
    [notice] = await posted_after(queue_notice, text, pings=True, due_at=due_at)
    assert notice.text.startswith(f"{ping} *Sorry, this is late: it was due 3 hours ago.*\n\nFerns")
    assert notice.thread == asked.key

    model.answer = "Ben does."
    how = {"source": source.id, "heading": "Your routine", "pings": True}
    [answer] = await posted_after(queue_question, "I water cacti. Who else?", **how)
    assert answer.text == f"{ping} Your routine\n\nBen does."
    assert set(place.pings) == {ping}
    async with place.db.connection() as conn:
        kept = await messages.select(conn, "thread_only ORDER BY m.id")
        assert [each.text for each in kept] == ["I water cacti. Who else?", "Ben does."]
        await conn.execute(
            "INSERT INTO blocks VALUES (%s, %s)", [str(thread.ref.room.space), source.account_id]
        )
        assert await access.is_blocked(conn, thread.ref.room.space, place.account(place.ana))

    [told] = await posted_after(queue_question, "And now?", **how)
    assert told.channel == place.dm(place.ana)
    assert "I am set not to answer you there" in told.text

    await place.server.bots.inbox.edited(source.ref, "Who waters the palms?")
    async with place.db.connection() as conn:
        assert not await messages.select(conn, "thread_only")
