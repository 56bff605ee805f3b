"""Download a file and have it parsed. Whatever goes wrong becomes a reason for its sender."""

import asyncio
import os
import re
import sys
from pathlib import PurePosixPath

from rapport_bots.files import limits, parser
from rapport_bots.files.sections import DAMAGED, NO_IMAGES, UNSUPPORTED, Unreadable
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.platform.events import Attachment
from rapport_memory.files import NOT_READ, NewPassage
from rapport_memory.refs import MessageRef

# Not worth a download. Any other label may hide code: platforms call TypeScript `video/mp2t`.
_RECORDINGS = ("audio/", "video/mp4", "video/quicktime", "video/webm")
_ARCHIVES = (".zip", ".gz", ".tgz", ".7z", ".rar", ".dmg", ".exe")
_TOO_LARGE = f"it is larger than {limits.FILE_BYTES // limits.MB} MB"
_REFUSALS = {
    "too_large": _TOO_LARGE,
    "file_too_large": _TOO_LARGE,
    "external_file": "it is a link to another service, so attach a copy of it",
    "file_removed": "it was deleted",
    "file_deleted": "it was deleted",
    "missing_scope": "I lack the permission to read files, which an admin can give me",
}


class FileReader:
    """Reads files for all of a worker's turns. `images` says whether the model is sent any."""

    def __init__(self, *, images: bool) -> None:
        self._images = images
        self._slots = asyncio.Semaphore(limits.PARSERS)

    async def read(
        self, client: PlatformClient, message: MessageRef | None, file: Attachment
    ) -> list[NewPassage]:
        """Return a file's passages. If anything is missing from them, the first says why."""
        try:
            self._check(file)
            data = await _download(client, message, file)
            async with self._slots:
                return await parse_apart(data, _suffix(file), images=self._images)
        except Unreadable as reason:
            return [NewPassage(NOT_READ, str(reason))]

    def _check(self, file: Attachment) -> None:
        label = file.media_type.lower()
        if label.startswith(_RECORDINGS) or _suffix(file) in _ARCHIVES:
            raise Unreadable(UNSUPPORTED)
        if not self._images and label.startswith("image/") and "svg" not in label:
            raise Unreadable(NO_IMAGES)
        if file.size > limits.FILE_BYTES:
            raise Unreadable(_TOO_LARGE)


async def parse_apart(data: bytes, suffix: str, *, images: bool) -> list[NewPassage]:
    """Run `parser.parse` in a process: a thread could not be stopped, nor kept from a crash."""
    needed = {k: v for k, v in os.environ.items() if k.startswith(("PYTHON", "LD_", "DYLD_"))}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", parser.__name__, suffix, *["images"] * images),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,  # libraries log the text that they cannot parse
        env=needed | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(data), limits.PARSE_SECONDS)
    except TimeoutError:
        raise Unreadable(f"reading it took more than {limits.PARSE_SECONDS} seconds") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise Unreadable(DAMAGED)
    return [parser.load(line) for line in output.splitlines()]


async def _download(client: PlatformClient, message: MessageRef | None, file: Attachment) -> bytes:
    try:
        async with asyncio.timeout(limits.DOWNLOAD_SECONDS):
            return await client.download(message, file, limits.FILE_BYTES)
    except (PlatformError, TimeoutError) as error:
        raise Unreadable(_REFUSALS.get(str(error), "it could not be downloaded")) from None


def _suffix(file: Attachment) -> str:
    """Give the ending of a file's name, if it is a plain one: it goes on a command line."""
    suffix = PurePosixPath(file.name).suffix.lower()
    return suffix if re.fullmatch(r"\.[a-z0-9]{1,5}", suffix) else ""
