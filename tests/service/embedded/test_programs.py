import asyncio

import pytest

from service.embedded.programs import once


async def test_racing_commands_prepare_once_and_all_wait_for_it(tmp_path, capsys):
    events = []

    async def prepare():
        await asyncio.sleep(0)
        events.append("prepared")

    async def command():
        await once(tmp_path / "ready", "the model", prepare)
        events.append("used")

    await asyncio.gather(command(), command())

    assert events == ["prepared", "used", "used"]
    assert capsys.readouterr() == (
        "",
        "Waiting for another command that is preparing the model...\n",
    )


async def test_interrupted_preparation_is_done_again(tmp_path):
    attempts = []

    async def prepare():
        attempts.append("attempt")
        if len(attempts) == 1:
            raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        await once(tmp_path / "ready", "the model", prepare)
    for _ in range(2):
        await once(tmp_path / "ready", "the model", prepare)

    assert len(attempts) == 2
