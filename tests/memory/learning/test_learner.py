async def test_a_few_messages_leave_what_holds_now(tell, world, learner):
    await tell("I live in Oslo. I'm a nurse and I smoke. Call me Sam. I love olives")
    await tell("I moved to Porto")
    await tell("I can't stand olives now")
    await tell("My locker is ZEBRA-41")
    await learner.remember(await world.audience("ana"), "I smoke")
    assert await learner.learn_next() is None
    assert await world.current("ana") == [
        "I'm a nurse",
        "Call me Sam",
        "I moved to Porto",
        "I can't stand olives now",
        "My locker is ZEBRA-41",
        "I smoke",
    ]
