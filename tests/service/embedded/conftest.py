import asyncio
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[3]
COMMAND = """
import asyncio, pathlib, sys
from rapport_service.embedded.postgres import embedded_postgres

async def main():
    async with embedded_postgres(pathlib.Path(sys.argv[1])) as url:
        print(url, flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.fixture
async def start_command():
    """Start processes that use a home's database, each as if in a terminal of its own."""
    commands = []

    async def start(home):
        command = await asyncio.create_subprocess_exec(
            *[sys.executable, "-c", COMMAND, home],
            cwd=CHECKOUT,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        commands.append(command)
        return command, (await command.stdout.readline()).decode().strip()

    yield start
    for command in commands:
        if command.returncode is None:
            command.kill()
        await command.wait()
