"""Download large files so that an interruption loses nothing."""

import asyncio
import hashlib
from pathlib import Path

import aiohttp

from rapport_memory.errors import RapportError
from rapport_service.embedded.programs import announce

MEGABYTE = 1_000_000
REPORT_FROM = 50 * MEGABYTE
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=300)


async def download(url: str, path: Path, sha256: str) -> None:
    """Fetch `url` to `path` unless it is there, going on from where an earlier attempt stopped.

    `path` appears only once its content has the given digest.
    """
    if await asyncio.to_thread(path.exists):
        return
    partial = path.with_name(path.name + ".partial")
    try:
        await _fetch_rest(url, partial, path.name)
    except (aiohttp.ClientError, TimeoutError) as error:
        status = getattr(error, "status", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise RapportError(
            f"Could not download {path.name} ({cause}): check the network and run the command "
            "again, which goes on from where it stopped."
        ) from error
    if await asyncio.to_thread(_digest, partial) != sha256:
        partial.unlink()
        raise RapportError(f"{path.name} arrived damaged: run the command again to refetch it.")
    partial.replace(path)


async def _fetch_rest(url: str, partial: Path, title: str) -> None:
    with partial.open("ab") as file:
        headers = {"Range": f"bytes={file.tell()}-", "Accept-Encoding": "identity"}
        async with (
            aiohttp.ClientSession(timeout=TIMEOUT, trust_env=True) as session,
            session.get(url, headers=headers) as response,
        ):
            if response.status == 416:  # nothing was left to fetch
                return
            response.raise_for_status()
            if response.status != 206:  # the server sends it all again
                file.seek(file.truncate(0))
            size = file.tell() + (response.content_length or 0)
            reported = -1
            async for chunk in response.content.iter_any():
                file.write(chunk)
                if size >= REPORT_FROM and (tenths := 10 * file.tell() // size) > reported:
                    reported = tenths
                    announce(f"  {title}: {file.tell() // MEGABYTE} of {size // MEGABYTE} MB")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
