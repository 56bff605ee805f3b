import asyncio

import pytest

from rapport_memory.db.grouping import GroupedWrites


async def test_what_arrives_during_a_write_shares_the_next_and_its_fate(db):
    written, began, gate = [], asyncio.Event(), asyncio.Event()

    async def write(conn, items):
        began.set()
        await gate.wait()
        written.append(items)
        if "bad" in items:
            raise ZeroDivisionError

    writes = GroupedWrites(db, write)
    first = asyncio.create_task(writes.add("first"))
    await began.wait()
    left, bad, other = (asyncio.create_task(writes.add(each)) for each in ("left", "bad", "other"))
    await asyncio.sleep(0)
    left.cancel()
    gate.set()
    await first
    for failed in (bad, other):
        with pytest.raises(ZeroDivisionError):
            await failed
    await writes.add("later")
    assert written == [["first"], ["left", "bad", "other"], ["later"]]
