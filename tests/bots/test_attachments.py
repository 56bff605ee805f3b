import asyncio
import io

import PIL.Image
import pypdf
import pytest
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from rapport_bots.platform.errors import PermanentError, TransientError
from rapport_bots.platform.events import Attachment
from rapport_bots.turns import attachments
from rapport_bots.turns.attachments import (
    Attachments,
    Document,
    Image,
    UnreadFile,
    read_attachments,
)

NOTES = "Zoë met José at the café.\nThe budget is €1,200, “final” or not.\n"


class Files:
    """A platform's file host. Content that is an error is raised, and `None` never arrives."""

    def __init__(self):
        self.contents, self.fetched = {}, []

    def add(self, name, media_type, content, size=None):
        self.contents[name] = content
        return Attachment(name, media_type, len(content) if size is None else size, name)

    async def download(self, message, file, limit):
        self.fetched.append(file.key)
        content = self.contents[file.key]
        if content is None:
            await asyncio.Event().wait()
        if isinstance(content, Exception):
            raise content
        if len(content) > limit:
            raise PermanentError("too_large")
        return content


async def read(name, media_type, content, size=None, images=True):
    files = Files()
    file = files.add(name, media_type, content, size)
    return await read_attachments(files, None, [file], images=images)


def reason(attached):
    assert not attached.documents and not attached.images
    (unread,) = attached.unread
    return unread.reason


def picture(kind, size=(40, 30)):
    output = io.BytesIO()
    PIL.Image.effect_noise(size, 50).save(output, kind)
    return output.getvalue()


def dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def pdf(*texts, password=None, scan=False):
    writer = pypdf.PdfWriter()
    font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page = writer.add_blank_page(200, 200)
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F1=font))
        content = ContentStream(None, writer)
        content.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if scan:
        writer.append(io.BytesIO(picture("PDF")))
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    output = io.BytesIO()
    writer.write(output)
    return output.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
async def test_text_reads_the_same_however_it_was_saved(encoding):
    saved = NOTES.replace("\n", "\r\n").encode(encoding)
    assert await read("a.txt", "text/plain", saved) == Attachments((Document("a.txt", NOTES),))


@pytest.mark.parametrize("label", ["", "application/octet-stream", "video/mp2t", "image/svg+xml"])
async def test_code_is_read_whatever_the_platform_calls_it(label):
    assert (await read("a", label, b"let a = 1;")).documents == (Document("a", "let a = 1;"),)


@pytest.mark.parametrize(
    "text",
    [
        "a\0b in a line of a log\n",
        "\x1b[31mERROR\x1b[0m größer\n" * 9,
        "├── a\n│   └── b ✓✓✓ 😀\n",
        "x=[];y={};z=(!a||!b)&&(c^~d);\n" * 9,
        "é",
    ],
)
async def test_untidy_text_is_still_text(text):
    attached = await read("a.log", "text/plain", text.encode())
    assert attached == Attachments((Document("a.log", text.replace("\0", "")),))


async def test_the_start_of_a_long_text_is_read_and_both_sides_are_told():
    attached = await read("a.txt", "text/plain", b"word " * 20_000)
    assert (
        attached.documents[0].text == "word " * 10_000 + "\n[The rest of this file was not read.]"
    )
    assert attached.unread == (UnreadFile("a.txt", "only its first 50,000 characters were read"),)


@pytest.mark.parametrize(
    ("label", "content", "why"),
    [
        ("text/plain", b"", "empty"),
        ("text/plain", NOTES.encode("cp1252"), "saving as UTF-8"),
        ("text/plain", "名前は何ですか".encode("shift_jis"), "saving as UTF-8"),
        ("application/octet-stream", picture("PNG"), "not text"),
        ("image/png", picture("PNG")[:200], "damaged"),
        ("image/tiff", picture("TIFF"), "not a PNG"),
        ("image/png", picture("PNG", (8_001, 1)), "8,000 pixels"),
        ("application/pdf", b"%PDF-1.7 and no more", "damaged"),
        ("application/pdf", pdf("secret", password="open sesame"), "password"),
        ("application/pdf", pdf(scan=True), "scan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_unreadable_file_is_named_with_the_cause(label, content, why, caplog, capfd):
    assert why in reason(await read("a", label, content))
    assert not caplog.text and not capfd.readouterr().err


@pytest.mark.parametrize(
    ("label", "size", "why"),
    [
        ("text/plain", attachments.MAX_TEXT_BYTES + 1, "larger than 1 MB"),
        ("application/pdf", attachments.MAX_PDF_BYTES + 1, "larger than 10 MB"),
        ("application/zip", 1, "not text"),
        ("image/png", 1, "does not accept images"),
    ],
)
async def test_a_file_that_cannot_be_used_is_not_downloaded(label, size, why):
    files = Files()
    file = files.add("a", label, b"x", size)
    assert why in reason(await read_attachments(files, None, [file], images=False))
    assert files.fetched == []


async def test_an_image_is_passed_on_under_its_real_type():
    data = picture("WEBP")
    assert (await read("a.png", "image/png", data)).images == (Image("a.png", "image/webp", data),)


async def test_a_pdf_that_only_forbids_editing_is_read():
    attached = await read("a.PDF", "", pdf("One", "Two", password=""))
    assert attached == Attachments((Document("a.PDF", "One\n\nTwo"),))


async def test_the_pages_missing_from_a_pdf_are_named():
    long = await read("a.pdf", "", pdf(*(f"Page {n}." for n in range(1, 52))))
    assert "Page 50." in long.documents[0].text and "Page 51." not in long.documents[0].text
    assert long.unread == (UnreadFile("a.pdf", "only its first 50 pages were read"),)
    mixed = await read("a.pdf", "", pdf("Cover", scan=True))
    assert mixed.unread == (UnreadFile("a.pdf", "its scanned pages (2) were not read"),)


async def test_a_slow_pdf_is_given_up(monkeypatch):
    monkeypatch.setattr(attachments, "MAX_PDF_SECONDS", 0)
    assert "took more than" in reason(await read("a.pdf", "", pdf("One")))


async def test_a_failed_download_spoils_no_other_file(monkeypatch):
    monkeypatch.setattr(attachments, "MAX_DOWNLOAD_SECONDS", 0.01)
    files = Files()
    contents = [TransientError("503"), None, b"x" * (attachments.MB + 1), b"one", b"two", b"three"]
    sent = [files.add(str(n), "text/plain", each, size=1) for n, each in enumerate(contents)]
    attached = await read_attachments(files, None, sent, images=True)
    assert attached.documents == (Document("3", "one"), Document("4", "two"))
    assert attached.unread == (
        *(UnreadFile(name, "it could not be downloaded") for name in "012"),
        UnreadFile("5", "only 5 files of a message are read"),
    )
