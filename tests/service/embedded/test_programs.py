import asyncio

import pytest

from rapport_memory.errors import RapportError
from rapport_service.embedded import programs
from rapport_service.embedded.programs import install, once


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


async def test_install_without_a_network_says_so_and_is_not_taken_for_done(
    tmp_path, monkeypatch, unused_tcp_port, capfd
):
    monkeypatch.setattr(programs, "cache_folder", lambda: tmp_path)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{unused_tcp_port}")
    for exemptions in ["NO_PROXY", "no_proxy"]:
        monkeypatch.delenv(exemptions, raising=False)

    for _ in range(2):
        with pytest.raises(RapportError, match="check the network"):
            await install(tmp_path / "prefix", "PostgreSQL", ["postgresql"])

    printed = capfd.readouterr()
    assert printed.out == ""
    assert [line.split()[0] for line in printed.err.splitlines()] == ["Installing"] * 2
