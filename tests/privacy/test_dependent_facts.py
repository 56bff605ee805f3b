"""One story for the machine's stage, since a short random run may not erase a fact's context."""

from collections import Counter
from contextlib import nullcontext

import pytest

from rapport_memory.refs import RoomKind
from tests.privacy import faults
from tests.privacy.checks import Violation
from tests.privacy.erasing import Erasures
from tests.privacy.stage import ACCOUNTS, Stage
from tests.privacy.tables import Tables
from tests.privacy.talking import Talk


@pytest.mark.parametrize("is_broken", [False, True])
async def test_an_erased_marker_is_nowhere_though_a_later_fact_borrowed_it(db, is_broken):
    ana, ben, *_ = ACCOUNTS
    async with db.connection() as conn:
        stage = Stage(db, await Tables.of(conn), tally := Counter())
        await stage.open()
        talk = Talk(stage, [RoomKind.OPEN] * 6)

        async def step(action, *how):
            await action(*how)
            await stage.audit()

        await step(talk.say, ben, 2)
        await step(talk.say, ana, 2, ("echo",))
        await step(talk.learn, 9)
        await step(talk.say, ana, 0)  # her DM's reply repeats what the fact borrowed
        assert tally["facts that borrow"] == 1
        with (
            faults.dependents() if is_broken else nullcontext(),
            pytest.raises(Violation, match=r"has left|still borrows")
            if is_broken
            else nullcontext(),
        ):
            await step(Erasures(talk).delete, ben, 0, 2)
            await step(talk.learn, 9)
            assert (tally["facts lost with their context"], tally["facts learned"]) == (1, 2)
