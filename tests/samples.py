"""Small files of each format, made in memory."""

import io
import zipfile
from xml.sax.saxutils import escape

import PIL.Image
import pypdf
import xlsxwriter
from pypdf.generic import (
    ArrayObject,
    ContentStream,
    DictionaryObject,
    NameObject,
    RectangleObject,
    TextStringObject,
)

from rapport_bots.files import parser

_SCHEMAS = "http://schemas.openxmlformats.org"


async def parse_here(data, suffix, *, images):
    """Parse without a process, which saves a fifth of a second for each file."""
    return parser.parse(data, suffix, images=images)


def picture(kind="PNG", size=(40, 30), **options):
    PIL.Image.effect_noise(size, 50).save(output := io.BytesIO(), kind, **options)
    return output.getvalue()


def pdf(*pages, password=None, scans=0, fields=None):
    """Make a page of each text, then scanned pages. `fields` go on the first; a bool is a box."""
    writer = pypdf.PdfWriter()
    font = _entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")] = _entries(Font=_entries(F1=font))
        content = ContentStream(None, writer)
        lines = " ".join(f"({line}) '" for line in text.split("\n"))
        content.set_data(f"BT /F1 10 Tf 12 TL 20 780 Td {lines} ET".encode())
        page.replace_contents(content)
    for _ in range(scans):
        writer.append(io.BytesIO(picture("PDF", (200, 10))))
    if fields:
        widgets = [writer.add_annotation(0, _widget(*each)) for each in fields.items()]
        listed = ArrayObject(each.indirect_reference for each in widgets)
        writer.root_object[NameObject("/AcroForm")] = _entries(Fields=listed)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write(output := io.BytesIO())
    return output.getvalue()


def word(*paragraphs, xml=""):
    body = "".join(f"<w:p><w:r><w:t>{escape(each)}</w:t></w:r></w:p>" for each in paragraphs)
    namespace = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main"'
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        document = f"<w:document {namespace}><w:body>{body}{xml}</w:body></w:document>"
        archive.writestr("word/document.xml", document)
    return output.getvalue()


def workbook(hidden=(), **sheets):
    options = {"in_memory": True, "default_date_format": "dd/mm/yyyy"}
    with xlsxwriter.Workbook(output := io.BytesIO(), options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if name in hidden:
                sheet.hide()
    return output.getvalue()


def _widget(name, value):
    own = {"FT": NameObject("/Tx"), "V": TextStringObject(str(value))}
    if isinstance(value, bool):
        state = NameObject("/Yes" if value else "/Off")
        looks = _entries(N=_entries(Yes=DictionaryObject()))
        own = {"FT": NameObject("/Btn"), "V": state, "AS": state, "AP": looks}
    box = RectangleObject([20, 20, 120, 40])
    return _entries(Subtype=NameObject("/Widget"), T=TextStringObject(name), Rect=box, **own)


def _entries(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})
