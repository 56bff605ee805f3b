"""An import is whole or absent, and holds no erasure up."""

import asyncio

import pytest

from rapport_memory.errors import RapportError
from rapport_memory.refs import MessageRef
from rapport_memory.transfer import Importer, Skip, importer, reader
from rapport_memory.transfer.entries import Place
from tests.memory.transfer.conftest import jsonl, line

LINES = [line(f"m{number}", f"words {number}") for number in range(6)]
FILE = jsonl(*LINES)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_ENTRIES", 2)


@pytest.fixture
async def halfway(site, monkeypatch):
    """Start an import, and hold it once it has written a batch, until `resume` is set."""
    reached, resume, check_conflicts = asyncio.Event(), asyncio.Event(), importer.check_conflicts

    async def hold(conn):
        reached.set()
        await resume.wait()
        await check_conflicts(conn)

    async def start(content):
        monkeypatch.setattr(importer, "check_conflicts", hold)
        task = asyncio.create_task(site.load(content))
        await reached.wait()
        return task, resume

    return start


async def until_something_waits(site):
    while not await site.sql(  # noqa: ASYNC110
        "SELECT pid FROM pg_stat_activity"
        " WHERE datname = current_database() AND wait_event_type = 'Lock'"
    ):
        await asyncio.sleep(0.01)


@pytest.mark.parametrize("last", [b"{", jsonl(line("m0", "other words"))])
async def test_a_bad_last_line_stores_nothing(site, last):
    before = await site.dump()
    with pytest.raises(RapportError, match="Line 7"):
        await site.load(FILE + last, "ana")
    assert (await site.dump(), site.woken) == (before, 0)


async def test_an_interrupted_import_stores_nothing_and_can_be_repeated(site, halfway):
    before = await site.dump()
    task, resume = await halfway(FILE)
    task.cancel()
    await asyncio.wait([task])
    assert await site.dump() == before
    resume.set()
    assert (await site.load(FILE)).messages == 6


async def test_an_unrelated_erasure_and_a_reply_do_not_wait_for_it(site, halfway):
    said = await site.say("ben", "regretted")
    task, resume = await halfway(FILE)
    assert (await site.forgetter.deleted([said.ref])).messages == 1
    await site.say("ben", "goes on")
    resume.set()
    assert (await task).messages == 6


async def test_forget_all_during_an_import_leaves_none_of_it(site, halfway):
    ana = await site.account("ana")
    task, resume = await halfway(FILE)
    await site.forgetter.forget_all(ana)
    resume.set()
    with pytest.raises(RapportError, match="erased during the import"):
        await task
    assert "words" not in await site.dump()


async def test_it_gives_way_to_an_erasure_that_needs_its_thread(site, halfway):
    await site.load(jsonl(LINES[0]))
    [first] = await site.heard("ana")
    task, resume = await halfway(FILE)
    erasure = asyncio.create_task(site.forgetter.deleted([first.ref]))
    await until_something_waits(site)
    resume.set()

    assert (await erasure).messages == 1
    assert (await task).skipped == {Skip.ERASED: 1}
    assert await site.texts("ana") == [each["text"] for each in LINES[1:]]


async def test_a_deletion_that_overtakes_the_import_holds(site, halfway):
    ana = (await site.account("ana")).ref
    task, resume = await halfway(FILE)
    await site.forgetter.deleted([MessageRef(Place.direct(ana).channel(ana), "m0")])
    resume.set()
    assert (await task).messages == 5
    assert "words 0" not in await site.dump()


async def test_two_imports_of_one_file_at_once_store_it_once(site):
    both = [Importer(site.db, site).import_file(FILE, by_operator=True) for _ in range(2)]
    assert sorted(result.messages for result in await asyncio.gather(*both)) == [0, 6]
