"""Downloading, and the process that parses."""

import asyncio
import io
import sys
import zipfile

import pytest

from rapport_bots.files import limits
from rapport_bots.files.reader import FileReader
from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.events import Attachment
from rapport_memory.files import NOT_READ
from tests.running import ROOT
from tests.samples import picture


class Host:
    """Content that is an error is raised, and `None` never arrives."""

    def __init__(self, content):
        self.content, self.was_asked = content, False

    async def download(self, message, file, limit):
        self.was_asked = True
        if self.content is None:
            await asyncio.Event().wait()
        if isinstance(self.content, Exception):
            raise self.content
        return self.content


async def read(host, name="a", label="", size=1, images=True):
    return await FileReader(images=images).read(host, None, Attachment(name, label, size, "key"))


async def reason(*arguments, **options):
    [note] = await read(*arguments, **options)
    assert note.place == NOT_READ
    return note.text


async def test_code_is_read_whatever_the_platform_calls_it():
    [code] = await read(Host(b"let a = 1;"), "a.ts", "video/mp2t")
    assert code.text == "let a = 1;"


async def test_an_image_comes_back_from_the_process():
    [shot] = await read(Host(picture("BMP")), "a.bmp", "image/bmp")
    assert (shot.image.width, shot.image.data[:4]) == (40, b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "label", "size", "why"),
    [
        ("a.pdf", "application/pdf", limits.FILE_BYTES + 1, "larger than 25 MB"),
        ("a.zip", "application/zip", 1, "not text"),
        ("a.mp4", "video/mp4", 1, "not text"),
        ("a.png", "image/png", 1, "does not accept images"),
    ],
)
async def test_a_file_that_cannot_be_used_is_not_downloaded(name, label, size, why):
    assert why in await reason(host := Host(b"x"), name, label, size, images=False)
    assert not host.was_asked


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (TransientError("503"), "could not be downloaded"),
        (None, "could not be downloaded"),
        (PermanentError("too_large"), "larger than"),
        (PermanentError("external_file"), "attach a copy"),
    ],
)
async def test_a_failed_download_gives_its_cause(monkeypatch, content, why):
    monkeypatch.setattr(limits, "DOWNLOAD_SECONDS", 0.01)
    assert why in await reason(Host(content))


async def test_a_slow_file_is_given_up(monkeypatch):
    monkeypatch.setattr(limits, "PARSE_SECONDS", 0)
    assert "took more than" in await reason(Host(b"One"))


async def test_an_archive_that_unpacks_to_too_much_is_refused_unread(capfd):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", b" ")
        archive.infolist()[0].file_size = limits.UNPACKED_BYTES + 1
    assert "unpacks to more than" in await reason(Host(packed.getvalue()), "a.docx")
    assert not capfd.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
async def test_the_process_cannot_take_more_than_its_memory():
    code = "from rapport_bots.files import limits, parser; parser.restrain(); "
    code += "bytes(limits.PARSE_MEMORY)"
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", code, stderr=-1)
    assert b"MemoryError" in (await child.communicate())[1]


def test_the_manual_states_the_limits():
    manual = (ROOT / "docs/files.md").read_text()
    for limit in (
        f"{limits.FILES} files",
        *(f"{size // limits.MB:,} MiB" for size in (limits.FILE_BYTES, limits.UNPACKED_BYTES)),
        f"{limits.PARSE_SECONDS} seconds and {limits.PARSE_MEMORY // limits.MB:,} MiB",
        f"{limits.DOWNLOAD_SECONDS} seconds",
        f"{limits.CHARACTERS:,} characters",
        f"{limits.SCANNED_PAGES} pages",
        f"{limits.IMAGE_SIDE:,} pixels",
        f"{limits.IMAGE_PIXELS // 1_000_000} million pixels",
    ):
        assert limit in manual
