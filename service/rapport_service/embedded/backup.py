"""Back up and restore a database, embedded or not, with PostgreSQL's own programs.

A backup holds text as the database does, encrypted. The key that opens it is not in the file.
"""

# ruff: noqa: ASYNC240 - brief file operations, while nothing else runs

import asyncio
import os
import tempfile
from pathlib import Path
from typing import IO

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from rapport_memory.errors import RapportError
from rapport_service.embedded.postgres import postgres_programs

PORTABLE = ["--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces"]
# pg_restore always sets this, and servers before version 17 refuse it.
TOO_NEW = b"SET transaction_timeout = 0;\n"
HEADER_BYTES = 4096


async def backup(database_url: str, file: Path) -> None:
    """Write a consistent copy of the database to a new file, even while Rapport is running."""
    if os.path.lexists(file):
        raise RapportError(f"{file} already exists: give the backup another name.")
    try:
        with tempfile.NamedTemporaryFile(dir=file.parent, suffix=".partial", delete=False) as draft:
            try:
                await _run("pg_dump", "--format=custom", f"--file={draft.name}", url=database_url)
                os.fsync(draft.fileno())
                Path(draft.name).rename(file)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        raise RapportError(f"Cannot write {file} ({error.strerror}): name another.") from error


async def restore(database_url: str, file: Path) -> None:
    """Load a backup into a database that has no tables: all of it, or else nothing."""
    with tempfile.NamedTemporaryFile() as script:
        try:
            with file.open("rb") as archive:
                await _run("pg_restore", f"--file={script.name}", *PORTABLE, feed=archive)
        except OSError as error:
            raise RapportError(f"Cannot read {file} ({error.strerror}): check its name.") from error
        except _ProgramError as error:
            raise RapportError(
                f"Cannot unpack {file} ({error.cause}): name a whole file from `rapport backup`."
            ) from error
        if await _has_tables(database_url):
            raise RapportError(
                "The database is not empty, so nothing was restored: point RAPPORT_HOME at a new "
                "folder, or DATABASE_URL at a new database."
            )
        header = os.pread(script.fileno(), HEADER_BYTES, 0)
        os.pwrite(script.fileno(), header.replace(TOO_NEW, b" " * len(TOO_NEW), 1), 0)
        strictly = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        await _run("psql", *strictly, "--file=-", url=database_url, feed=script)


async def _has_tables(database_url: str) -> bool:
    with tempfile.NamedTemporaryFile() as schema:
        await _run("pg_dump", "--schema-only", f"--file={schema.name}", url=database_url)
        return any(line.startswith(b"CREATE TABLE") for line in schema)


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
    try:
        parts = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise RapportError(
            "DATABASE_URL is malformed: write it as postgresql://USER:PASSWORD@HOST/DATABASE."
        ) from None
    password = parts.pop("password", "")
    return make_conninfo("", **parts), str(password)
