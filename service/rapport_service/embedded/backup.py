"""Back up and restore Rapport's part of a database, with PostgreSQL's own programs.

A backup holds text as the database does, encrypted. The key that opens it is not in the file.
"""

# ruff: noqa: ASYNC240 - brief file operations, while nothing else runs

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from rapport_memory.db import dump_script, objects, schema
from rapport_memory.db.notifications import is_transaction_pooled
from rapport_memory.db.objects import OwnObjects
from rapport_memory.db.pool import RawConnection
from rapport_memory.db.startup import connect
from rapport_memory.errors import RapportError
from rapport_service.embedded import archive
from rapport_service.embedded.postgres import postgres_programs

PORTABLE = ["--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces"]
ELSEWHERE = "point RAPPORT_HOME at a new folder, or DATABASE_URL at another database"


async def backup(database_url: str, file: Path) -> None:
    """Write a consistent copy of Rapport's data to a new file, even while Rapport is running."""
    if os.path.lexists(file):
        raise RapportError(f"{file} already exists: give the backup another name.")
    async with _session(database_url) as raw:
        options = ["--format=custom", *await _only_rapport(raw)]
    try:
        with tempfile.NamedTemporaryFile(dir=file.parent, suffix=".partial", delete=False) as draft:
            try:
                await _run("pg_dump", *options, f"--file={draft.name}", url=database_url)
                os.fsync(draft.fileno())
                Path(draft.name).rename(file)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        raise RapportError(f"Cannot write {file} ({error.strerror}): name another.") from error


async def _only_rapport(raw: RawConnection) -> list[str]:
    """Write pg_dump's options. Given tables to include, it would leave out functions and types."""
    if (home := await objects.ledger_schema(raw)) is None:
        raise RapportError("The database holds no data of Rapport's. Check DATABASE_URL.")
    own = OwnObjects.after(await schema.applied(raw))
    relations = await objects.relations(raw, home)
    return [
        f"--schema={_pattern(home)}",
        *(f"--extension={_pattern(name)}" for name in own.extensions),
        *(
            f"--exclude-table={_pattern(home)}.{_pattern(name)}"
            for name, whole in relations.items()
            if whole not in own
        ),
    ]


def _pattern(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


async def restore(database_url: str, file: Path) -> None:
    """Load Rapport's part of a backup beside what the database holds: all of it, or nothing."""
    # It is read several times, which a pipe does not allow.
    if file.exists() and not (file.is_file() or file.is_dir()):
        with tempfile.NamedTemporaryFile() as copy, file.open("rb") as pipe:
            await asyncio.to_thread(shutil.copyfileobj, pipe, copy)
            copy.flush()
            return await restore(database_url, Path(copy.name))
    async with _session(database_url) as raw:
        if await objects.ledger_schema(raw):
            raise RapportError(
                "The database is not empty: it has Rapport's tables already, so nothing was "
                f"restored. Instead, {ELSEWHERE}."
            )
        target = await objects.current_schema(raw)
        present = await objects.relations(raw, target) if target else {}
    contents = archive.read_contents(await _read(file, "--list", "--verbose"))
    sources = archive.ledger_schemas(contents)
    if not sources:
        raise RapportError(f"{file} holds no data of Rapport's. Check its name.")
    if len(sources) > 1 and target not in sources:
        raise RapportError(
            f"{file} holds several installations, in the schemas {', '.join(sources)}. Create "
            "the schema of the one to restore, and put it first in the search_path."
        )
    source = target if target and target in sources else sources[0]
    ledger = await _read(file, "--data-only", f"--schema={source}", f"--table={objects.LEDGER}")
    own = OwnObjects.after(re.findall(r"^\w+/\S+$", ledger, re.MULTILINE))
    if taken := sorted(name for name, whole in present.items() if name == whole and name in own):
        raise RapportError(
            f"Another program has taken names that Rapport needs ({', '.join(taken)}), so nothing "
            f"was restored: {ELSEWHERE}."
        )
    with tempfile.TemporaryFile() as script:
        with tempfile.NamedTemporaryFile("w") as chosen, tempfile.NamedTemporaryFile() as whole:
            chosen.writelines(f"{each};\n" for each in archive.own_entries(contents, source, own))
            chosen.flush()
            await _unpack(file, whole.name, f"--use-list={chosen.name}", *PORTABLE)
            lines = dump_script.relocate(whole, source, target or source, create_target=not target)
            await asyncio.to_thread(script.writelines, lines)
        script.seek(0)
        strictly = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        await _run("psql", *strictly, "--file=-", url=database_url, feed=script)
    return None


@asynccontextmanager
async def _session(database_url: str) -> AsyncIterator[RawConnection]:
    """Connect, unless PostgreSQL's programs would leave their settings in others' sessions."""
    async with await connect(database_url) as raw:
        if await is_transaction_pooled(raw, database_url):
            raise RapportError(
                "DATABASE_URL names a pooler in transaction mode, whose other clients this would "
                "disturb. For this command, give it the server's own address, or session mode's."
            )
        yield raw


async def _read(file: Path, *options: str) -> str:
    with tempfile.NamedTemporaryFile("r", encoding="utf-8", errors="replace") as output:
        await _unpack(file, output.name, *options)
        return output.read()


async def _unpack(file: Path, output: str, *options: str) -> None:
    try:
        with file.open("rb") as feed:
            await _run("pg_restore", f"--file={output}", *options, feed=feed)
    except OSError as error:
        raise RapportError(f"Cannot read {file} ({error.strerror}): check its name.") from error
    except _ProgramError as error:
        raise RapportError(
            f"Cannot unpack {file} ({error.cause}): name a whole file from `rapport backup`."
        ) from error


class _ProgramError(RapportError):
    def __init__(self, program: str, complaints: str) -> None:
        # Only the error's own line: those after it can quote rows.
        lines = complaints.splitlines() or ["it was stopped"]
        line = next((line for line in lines if "error:" in line.lower()), lines[0])
        self.cause = " ".join(line.removeprefix(f"{program}: error:").split())
        super().__init__(
            f"{program} failed ({self.cause}): nothing changed, so mend that and retry."
        )


async def _run(
    program: str, *arguments: str, url: str | None = None, feed: IO[bytes] | None = None
) -> None:
    environment = {"PGCONNECT_TIMEOUT": "10", **os.environ, "LC_ALL": "C"}
    if url is not None:
        address, password = _split_password(url)
        arguments = (*arguments, "--no-password", f"--dbname={address}")
        if password:
            environment["PGPASSWORD"] = password
    process = await asyncio.create_subprocess_exec(
        await postgres_programs() / program,
        *arguments,
        stdin=feed or asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
        env=environment,
    )
    try:
        _, complaints = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise _ProgramError(program, complaints.decode(errors="replace"))


def _split_password(url: str) -> tuple[str, str]:
    """Keep the password off the command line, which every user of the machine can read."""
    parts = conninfo_to_dict(url)
    password = parts.pop("password", "")
    return make_conninfo("", **parts), str(password)
