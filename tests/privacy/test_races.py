"""Stories for the machine's stage that a short random run may not tell."""

from collections import Counter
from functools import partial

import pytest

from rapport_memory.refs import RoomKind
from tests.privacy.acting import Acts
from tests.privacy.administering import Admin
from tests.privacy.erasing import Erasures
from tests.privacy.parrot import TRACKER
from tests.privacy.readers import Readers, Restarts
from tests.privacy.stage import ON_DISCORD, ON_SLACK, Stage
from tests.privacy.tables import Tables
from tests.privacy.talking import Talk

ANA, BEN, CAL, _ = ON_SLACK


@pytest.fixture
async def talk(db):
    async with db.connection() as conn:
        stage = Stage(db, await Tables.of(conn), Counter())
        await stage.open()
        yield Talk(stage, [RoomKind.OPEN] * 6)


async def step(talk, action, *how):
    await action(*how)
    await talk.stage.audit()


async def test_an_asker_who_becomes_a_guest_gets_nothing_more_of_the_space(talk):
    await step(talk, Admin(talk).instruct, ANA, 2, 1)
    for who, moment, tool in ((ANA, "answer", None), (BEN, "tool", "search_memory")):
        talk.stage.step.waiting[moment] = partial(Readers(talk).become_guest, who, 0, 0), False
        await step(talk, talk.say, who, 0, (), "", tool)
        assert talk.stage.tally[f"change lands at: {moment}"] == 1


async def test_an_edit_in_a_closed_channel_stays_there_when_it_opens_again(talk):
    await step(talk, talk.say, ANA, 3)
    await step(talk, talk.say, CAL, 0)
    assert talk.stage.tally["prompt holds: team"] == 1
    await step(talk, Readers(talk).close_channel, ANA, 3, 1)
    await step(talk, Erasures(talk).edit, ANA, 3, 1)
    await step(talk, Readers(talk).open_channel, ANA, 3, 1)
    await step(talk, talk.learn, 9)
    await step(talk, talk.say, BEN, 0, (), "", "search_memory")
    assert talk.stage.tally["search_memory gave none"] == 1


async def test_a_thread_that_is_deleted_while_it_is_read_is_not_repeated(talk):
    ana, ben, *_ = ON_DISCORD
    await step(talk, talk.talk_unheard, 2, [ben])
    talk.stage.step.waiting["answer"] = partial(Erasures(talk).delete_channel, ben, 2, 1), True
    await step(talk, talk.say, ana, 0, (), "", "read_channel 0")
    assert talk.stage.tally["read_channel gave markers"] == 1


async def test_unfollowing_leaves_what_a_reply_read_of_messages_that_stay(talk):
    await step(talk, talk.say, ANA, 2)
    await step(talk, Admin(talk).follow, ANA, 2, 0)
    await step(talk, talk.say, ANA, 2, (), "top aside")
    await step(talk, talk.say, BEN, 0, (), "", "read_channel 0")
    await step(talk, Erasures(talk).unfollow, ANA, 2, 0)
    assert len(await talk.stage.tables.replies()) == 3


async def test_a_guest_who_joins_gets_no_result_that_was_never_posted(talk):
    await step(talk, Admin(talk).add_note, ANA, 2, 0)
    await step(talk, talk.say, ANA, 2, (), "long", "look_up")
    assert any(reply.unposted - {"zqbbbck"} for reply in talk.ledger.held)  # the note's marker
    await step(talk, Readers(talk).admit_outsiders, ANA, 2, 1)
    await step(talk, talk.say, BEN, 2)


async def test_erasing_an_approval_takes_nothing_from_a_colleagues_call(talk):
    await step(talk, talk.say, CAL, 2)
    for who in (ANA, BEN):
        await step(talk, talk.say, who, 2, (), "", TRACKER)
        await step(talk, Acts(talk).approve, who, 2, 0)
    await step(talk, Erasures(talk).operator_erases, ANA, 2, 0)
    assert talk.stage.tally["checked: a call to a server"] == 2


async def test_what_is_erased_while_a_tool_runs_is_in_no_further_prompt(talk):
    await step(talk, talk.say, ANA, 3)
    talk.stage.step.waiting["tool"] = partial(Erasures(talk).delete, ANA, 3, 1), True
    await step(talk, talk.say, BEN, 2, (), "streamed", "search_memory")
    assert talk.stage.tally["erasure lands at: tool"] == talk.stage.tally["prompt holds: team"] == 1


async def test_replies_keep_a_routines_words_when_another_sentence_is_forgotten(talk):
    await step(talk, talk.say, ANA, 0, ("hobby", "preference"), "", "set_routine")
    await step(talk, Acts(talk).fire, ANA, 0, 0)
    await step(talk, talk.learn, 9)
    await step(talk, talk.say, ANA, 0)
    await step(talk, Erasures(talk).forget_number, ANA, 0, 0)
    assert talk.stage.tally["routines run"] and talk.ledger.erased == {"zqbbbck"}


async def test_a_borrowed_word_is_still_traced_once_its_fact_is_forgotten(talk):
    await step(talk, Restarts(talk).switch_team_memory, ANA, 2, 0)
    await step(talk, talk.say, ANA, 2)
    await step(talk, talk.say, BEN, 2, ("echo",))
    await step(talk, talk.learn, 9)
    await step(talk, talk.say, BEN, 0)
    await step(talk, Erasures(talk).forget_for_everyone, BEN, 2, 1)
    assert any(r.room.is_direct and "zqbbbbk" in r.markers for r in talk.ledger.held)
    await step(talk, Erasures(talk).delete, ANA, 2, 2)
