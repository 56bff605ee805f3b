"""Today's export holds all that the release's did, and the release's exports can be imported."""

import json
from pathlib import Path

import pytest

from tests.running import invoke
from tests.upgrade.conftest import STORED
from tests.upgrade.platforms import ACCOUNTS

MAY_DIFFER = {
    "rapport-export": {"version", "id", "exported_at"},
    "room": {"kind"},  # it is looked up again after a listener reconnects
}


def records(content):
    return [json.loads(line) for line in content.splitlines()]


def released(name):
    return records((STORED / "exports" / f"{name}.jsonl").read_bytes())


def missing(old, new):
    """List the old records that no new one matches. A new one may have more fields."""

    def is_kept(record):
        skipped = MAY_DIFFER.get(record["type"], ())
        fields = {name: value for name, value in record.items() if name not in skipped}
        return any(fields.items() <= each.items() for each in new)

    return [record for record in old if not is_kept(record)]


def with_text(records):
    return [each for each in records if "text" in each]


async def run(env, *arguments):
    finished = await invoke(env, *arguments, cwd=Path.cwd())
    assert finished.code == 0, finished.err
    return finished.out


async def exported(env, name):
    return records(await run(env, "export", "--user", ACCOUNTS[name]))


async def test_everyones_export_is_what_the_release_wrote(env):
    for name in ACCOUNTS:
        old, new = released(name), await exported(env, name)
        assert missing(old, new) == []
        assert len(with_text(new)) == len(with_text(old)) > 0


async def test_an_earlier_export_doubles_nothing_and_brings_back_nothing_erased(env):
    file = STORED / "before_forgetting.jsonl"
    assert b"ZEBRA" in file.read_bytes()
    await run(env, "import", file, "--no-learn")
    texts = [each["text"] for each in with_text(await exported(env, "ana"))]
    assert sorted(texts) == sorted(each["text"] for each in with_text(released("ana")))


@pytest.mark.parametrize("name", ["ana", "me"])
async def test_an_export_is_imported_whole_into_a_new_database(name, env, empty_database_url):
    env |= {"DATABASE_URL": empty_database_url}
    await run(env, "import", STORED / "exports" / f"{name}.jsonl", "--no-learn")
    old, new = with_text(released(name)), with_text(await exported(env, name))
    assert missing(old, new) == []
    assert len(new) == len(old)
