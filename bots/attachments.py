"""Read the files that came with a message, and say plainly which could not be read."""

import asyncio
import io
import json
import math
import resource
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import PIL.Image
import pypdf

from bots.incoming import Attachment
from bots.platform import Client, PlatformError
from memory.refs import MessageRef

MB = 1024 * 1024
MAX_FILES = 5  # of one message
MAX_TEXT_BYTES = 1 * MB
MAX_PDF_BYTES = 10 * MB
MAX_IMAGE_BYTES = 5 * MB
MAX_IMAGE_SIDE = 8_000  # pixels
MAX_CHARACTERS = 50_000  # of one file; the rest is left out, and its sender is told
MAX_PDF_PAGES = 50  # likewise
MAX_PDF_SECONDS = 20
MAX_PDF_MEMORY = 1024 * MB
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
_CUT_SHORT = "\n[The rest of this file was not read.]"


@dataclass(frozen=True)
class Document:
    name: str
    text: str


@dataclass(frozen=True)
class Image:
    name: str
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Unread:
    """A file that was not read, or not all of it."""

    name: str
    reason: str  # a clause for its sender, such as "it needs a password"


@dataclass(frozen=True)
class Attached:
    documents: tuple[Document, ...] = ()
    images: tuple[Image, ...] = ()
    unread: tuple[Unread, ...] = ()


class _Unreadable(Exception):
    """The message is the reason to give."""


async def read_attachments(
    client: Client, message: MessageRef | None, files: Sequence[Attachment], *, images: bool
) -> Attached:
    """Read a message's files in order. A bad file is named in `unread` and spoils no other.

    `images` says whether the model accepts them. A file that is read only in part appears both
    in `documents` and in `unread`.
    """
    results: list[Document | Image | Unread] = []
    for file in files[:MAX_FILES]:
        try:
            results += await _read(client, message, file, images)
        except _Unreadable as reason:
            results.append(Unread(file.name, str(reason)))
    for file in files[MAX_FILES:]:
        results.append(Unread(file.name, f"only {MAX_FILES} files of a message are read"))
    return Attached(
        tuple(each for each in results if isinstance(each, Document)),
        tuple(each for each in results if isinstance(each, Image)),
        tuple(each for each in results if isinstance(each, Unread)),
    )


async def _read(
    client: Client, message: MessageRef | None, file: Attachment, images: bool
) -> Sequence[Document | Image | Unread]:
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
        return _document(file.name, *await _pdf_text(await download("PDFs", MAX_PDF_BYTES)))
    if media_type.startswith("image/") and not media_type.startswith("image/svg"):
        if not images:
            raise _Unreadable("the model in use does not accept images")
        data = await download("images", MAX_IMAGE_BYTES)
        return [Image(file.name, await asyncio.to_thread(_image_type, data), data)]
    if media_type.startswith(_NEVER_TEXT):
        raise _Unreadable(_UNSUPPORTED)
    data = await download("text files", MAX_TEXT_BYTES)
    return _document(file.name, await asyncio.to_thread(_text, data), [])


def _document(name: str, text: str, gaps: list[str]) -> list[Document | Unread]:
    # Neither PostgreSQL nor a model's endpoint takes NUL or half a surrogate pair.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    text = text.encode(errors="replace").decode()
    if not text.strip():
        raise _Unreadable("it is empty")
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS] + _CUT_SHORT
        gaps = [f"only its first {MAX_CHARACTERS:,} characters were read"]
    return [Document(name, text), *([Unread(name, "; ".join(gaps))] if gaps else [])]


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
        *(sys.executable, "-m", __name__),
        cwd=Path(__file__).parent.parent,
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


def _extract_pdf(data: bytes) -> tuple[str, list[str]]:
    pdf = pypdf.PdfReader(io.BytesIO(data))
    if pdf.is_encrypted and not pdf.decrypt(""):  # one that only forbids editing opens with none
        return "", ["it needs a password"]
    texts: list[str] = []
    scanned: list[str] = []
    for number, page in enumerate(pdf.pages[:MAX_PDF_PAGES], 1):
        if text := page.extract_text().strip():
            texts.append(text[: MAX_CHARACTERS + 1])
        elif page.images:
            scanned.append(str(number))
        if sum(map(len, texts)) > MAX_CHARACTERS:
            break
    if not texts:
        return "", ["it holds no text, so it may be a scan"]
    gaps = [f"its scanned pages ({', '.join(scanned)}) were not read"] if scanned else []
    if len(pdf.pages) > MAX_PDF_PAGES:
        gaps.append(f"only its first {MAX_PDF_PAGES} pages were read")
        return "\n\n".join(texts) + _CUT_SHORT, gaps
    return "\n\n".join(texts), gaps


if __name__ == "__main__":
    # The processor limit ends this process even if its parent was killed.
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_PDF_SECONDS, MAX_PDF_SECONDS))
    if sys.platform == "linux":  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_PDF_MEMORY, MAX_PDF_MEMORY))
    json.dump(_extract_pdf(sys.stdin.buffer.read()), sys.stdout)
