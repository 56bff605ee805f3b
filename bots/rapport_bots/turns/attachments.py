"""Read the files that came with a message, and say plainly which could not be read."""

import asyncio
import io
import json
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

import charset_normalizer
import PIL.Image

from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.platform.events import Attachment
from rapport_bots.turns import pdf_text
from rapport_bots.turns.pdf_text import CUT_SHORT, MAX_CHARACTERS, MAX_PDF_SECONDS
from rapport_memory.refs import MessageRef

MB = 1024 * 1024
MAX_FILES = 5  # of one message
MAX_TEXT_BYTES = 1 * MB
MAX_PDF_BYTES = 10 * MB
MAX_IMAGE_BYTES = 5 * MB
MAX_IMAGE_SIDE = 8_000  # pixels
MAX_DOWNLOAD_SECONDS = 30

IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
# Not worth a download. Any other label may hide code: platforms call TypeScript `video/mp2t`.
_NEVER_TEXT = (
    "audio/",
    "video/mp4",
    "video/quicktime",
    "video/webm",
    "application/zip",
    "application/vnd.openxmlformats",
)
_UNSUPPORTED = "it is not text, code, a PDF or an image"


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    key: str = field(default="", compare=False)  # the platform's id for the file


@dataclass(frozen=True)
class Image:
    name: str
    media_type: str
    data: bytes


@dataclass(frozen=True)
class UnreadFile:
    """A file that was not read, or not all of it."""

    name: str
    reason: str  # a clause for its sender, such as "it needs a password"


@dataclass(frozen=True)
class Attachments:
    documents: tuple[Document, ...] = ()
    images: tuple[Image, ...] = ()
    unread: tuple[UnreadFile, ...] = ()


class _Unreadable(Exception):
    """The message is the reason to give."""


async def read_attachments(
    client: PlatformClient, message: MessageRef | None, files: Sequence[Attachment], *, images: bool
) -> Attachments:
    """Read a message's files in order. A bad file is named in `unread` and spoils no other.

    `images` says whether the model accepts them. A file that is read only in part appears both
    in `documents` and in `unread`.
    """
    results: list[Document | Image | UnreadFile] = []
    for file in files[:MAX_FILES]:
        try:
            results += await _read(client, message, file, images)
        except _Unreadable as reason:
            results.append(UnreadFile(file.name, str(reason)))
    for file in files[MAX_FILES:]:
        results.append(UnreadFile(file.name, f"only {MAX_FILES} files of a message are read"))
    return Attachments(
        tuple(each for each in results if isinstance(each, Document)),
        tuple(each for each in results if isinstance(each, Image)),
        tuple(each for each in results if isinstance(each, UnreadFile)),
    )


async def _read(
    client: PlatformClient, message: MessageRef | None, file: Attachment, images: bool
) -> Sequence[Document | Image | UnreadFile]:
    async def download(kind: str, limit: int) -> bytes:
        if file.size > limit:
            raise _Unreadable(f"it is larger than {limit // MB} MB, the limit for {kind}")
        try:
            async with asyncio.timeout(MAX_DOWNLOAD_SECONDS):
                return await client.download(message, file, limit)
        except (PlatformError, TimeoutError):
            raise _Unreadable("it could not be downloaded") from None

    media_type = file.media_type.lower()
    if media_type.startswith("application/pdf") or file.name.lower().endswith(".pdf"):
        return _document(file, *await _pdf_text(await download("PDFs", MAX_PDF_BYTES)))
    if media_type.startswith("image/") and not media_type.startswith("image/svg"):
        if not images:
            raise _Unreadable("the model in use does not accept images")
        data = await download("images", MAX_IMAGE_BYTES)
        return [Image(file.name, await asyncio.to_thread(_image_type, data), data)]
    if media_type.startswith(_NEVER_TEXT):
        raise _Unreadable(_UNSUPPORTED)
    data = await download("text files", MAX_TEXT_BYTES)
    return _document(file, await asyncio.to_thread(_text, data), [])


def _document(file: Attachment, text: str, gaps: list[str]) -> list[Document | UnreadFile]:
    # Neither PostgreSQL nor a model's endpoint takes NUL or half a surrogate pair.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    text = text.encode(errors="replace").decode()
    if not text.strip():
        raise _Unreadable("it is empty")
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS] + CUT_SHORT
        gaps = [f"only its first {MAX_CHARACTERS:,} characters were read"]
    unread = [UnreadFile(file.name, "; ".join(gaps))] if gaps else []
    return [Document(file.name, text, file.key), *unread]


def _text(data: bytes) -> str:
    # Unicode only, however odd it looks: a guessed code page garbles text without anyone knowing.
    unicode = ["utf_8", "utf_16", "utf_32"]
    decoded = charset_normalizer.from_bytes(data, cp_isolation=unicode, threshold=math.inf).best()
    if decoded is None:
        raise _Unreadable(f"{_UNSUPPORTED}, or it is text that needs saving as UTF-8")
    return str(decoded)


def _image_type(data: bytes) -> str:
    """Decode an image to learn its real type: one that a model refuses would fail the turn."""
    too_large = _Unreadable(f"it is more than {MAX_IMAGE_SIDE:,} pixels wide or high")
    try:
        with PIL.Image.open(io.BytesIO(data), formats=IMAGE_FORMATS) as image:
            if max(image.size) > MAX_IMAGE_SIDE:
                raise too_large
            image.load()
            # A phone's photo with a depth map opens as MPO, and is a JPEG to everyone else.
            return PIL.Image.MIME["JPEG" if image.format == "MPO" else str(image.format)]
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError):
        raise _Unreadable("it is damaged, or not a PNG, JPEG, GIF or WebP image") from None


async def _pdf_text(data: bytes) -> tuple[str, list[str]]:
    """Return a PDF's text and what is missing from it.

    A process does the work: a thread could not be stopped, and pypdf logs what it cannot parse.
    """
    reader = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", pdf_text.__file__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        output, _ = await asyncio.wait_for(reader.communicate(data), MAX_PDF_SECONDS)
    except TimeoutError:
        raise _Unreadable(f"reading it took more than {MAX_PDF_SECONDS} seconds") from None
    finally:
        if reader.returncode is None:
            reader.kill()
            await reader.wait()
    if reader.returncode:
        raise _Unreadable("it is damaged, or too complex to read")
    text, gaps = json.loads(output)
    if not text:
        raise _Unreadable(gaps[0])
    return text, gaps
