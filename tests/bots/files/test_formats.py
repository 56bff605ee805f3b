"""What each format gives, or the reason why it gives nothing."""

import io
from datetime import date
from pathlib import Path

import PIL.Image
import pptx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from rapport_bots.files import limits
from rapport_bots.files.parser import parse
from rapport_bots.files.passages import PASSAGE_BYTES, passages_of
from rapport_bots.files.sections import Section
from rapport_memory.files import NOT_READ
from rapport_memory.secrets import mask_secrets
from tests.running import ROOT
from tests.samples import pdf, picture, word, workbook

NOTES = "Zoë met José at the café.\nThe budget is €1,200, “final” or not."
REAL = ROOT.parent / "shared/data/files"


def read(data, suffix="", images=True):
    """Give a file's text by place."""
    places = {}
    for each in parse(data, suffix, images=images):
        places[each.place] = places.get(each.place, "") + each.text
    return places


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((NOTES, each) for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        (NOTES, "cp1252"),
        ("name;city\nMüller;Köln\nSchäfer;Düsseldorf", "cp1252"),
        ("name;city\nMüller;Köln\nSchäfer;Düsseldorf", "mac_roman"),
        ("1,Smith\n" * 30_000 + "2,Muñoz", "cp1252"),
        ("Привет, как дела? Бюджет утверждён.", "cp1251"),
        ("名前は何ですか", "shift_jis"),
        ("我对花生过敏，请注意。", "gb18030"),
    ],
    ids=lambda value: value[:9],
)
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    assert read(f"{text}\n".replace("\n", "\r\n").encode(encoding), ".csv") == {"": text}


@pytest.mark.parametrize(
    "text",
    ["a\0b in a line of a log", "\x1b[31mERROR\x1b[0m größer", "├── a ✓ 😀", "é", "  BM25 <b>"],
)
def test_untidy_text_is_still_text(text):
    assert read(text.encode(), ".log") == {"": text.replace("\0", "")}


def test_a_pdf_has_its_pages_and_its_forms_values():
    fields = {"Name": "Zoë", "Phone": "", "Agreed": True, "Newsletter": False}
    assert read(pdf("One", "Two", fields=fields)) == {
        "page 1": "One\n[Form field] Name: Zoë\n[Form field] Phone: (empty)\n"
        "[Form field] Agreed: ticked\n[Form field] Newsletter: not ticked",
        "page 2": "Two",
    }


def test_a_pdf_that_only_forbids_editing_is_read():
    assert read(pdf("One", password=""), ".pdf") == {"page 1": "One"}


def test_scanned_pages_are_images_up_to_a_limit_or_are_named(monkeypatch):
    monkeypatch.setattr(limits, "SCANNED_PAGES", 1)
    mixed = pdf("Cover", scans=3)
    note, cover, scan = parse(mixed, ".pdf", images=True)
    assert (cover.image, scan.place, scan.image.media_type) == (None, "page 2", "image/jpeg")
    assert note.text.startswith("its scanned pages (3 to 4) were not read")
    assert "(2 to 4) were not read, since my model" in read(mixed, images=False)[NOT_READ]


def test_a_word_file_keeps_its_tables_and_reads_as_if_changes_were_accepted():
    def cell(text):
        return f"<w:tc><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>"

    rows = f"<w:tr>{cell('Item')}{cell('Cost')}</w:tr><w:tr>{cell('Tea')}{cell('3')}</w:tr>"
    changed = (
        "<w:p><w:del><w:r><w:delText>30 days</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>60 days</w:t></w:r></w:ins></w:p>"
    )
    assert read(word("a_b * 2 < 3", xml=f"{changed}<w:tbl>{rows}</w:tbl>"), ".docx") == {
        "": "a_b * 2 < 3\n\n60 days\n\n| Item | Cost |\n| --- | --- |\n| Tea | 3 |"
    }


def test_a_workbook_has_every_sheet_with_numbers_and_dates_as_shown():
    sales = [["Title"], [], ["Day", "Sum", "Note"], [date(2024, 2, 1), 0.1 + 0.2, "a, b"], ["", 3]]
    assert read(workbook(Sales=sales, Empty=[], Old=[["007"]], hidden=["Old"]), ".xlsx") == {
        "sheet Sales": 'Title\nDay,Sum,Note\n2024-02-01,0.3,"a, b"\n,3',
        "hidden sheet Old": "007",
    }


def test_a_deck_has_its_groups_tables_charts_and_notes():
    deck, box = pptx.Presentation(), (0, 0, 999, 999)
    first, second = (deck.slides.add_slide(deck.slide_layouts[n]) for n in (5, 6))
    first.shapes.title.text = "Plan"
    first.shapes.add_group_shape().shapes.add_textbox(*box).text = "Grouped"
    first.notes_slide.notes_text_frame.text = "Go slowly"
    second.shapes.add_table(1, 2, *box).table.cell(0, 1).text = "Cell"
    numbers = CategoryChartData()
    numbers.categories = ["Q1", "Q2"]
    numbers.add_series("Sales", [1.5, 2.5])
    second.shapes.add_chart(XL_CHART_TYPE.LINE, *box, numbers)
    second.shapes.add_picture(io.BytesIO(picture()), *box)
    deck.save(saved := io.BytesIO())
    slides = read(saved.getvalue(), ".pptx")
    assert slides["slide 1"] == "Plan\nGrouped\n[Speaker's notes] Go slowly"
    for line in ("|  | Cell |", "|  | Q1 | Q2 |", "| Sales | 1.5 | 2.5 |", "[A picture, not shown"):
        assert line in slides["slide 2"]


@pytest.mark.parametrize("suffix", [".html", ".xls"])
def test_a_web_page_is_what_it_shows(suffix):
    page = (
        "<html><style>p{}</style><script>let x</script><h1>Café &amp; bar</h1>"
        '<img alt="Logo" src="data:image/png;base64,AAAA"><table><tr><td>A<td>B</table></html>'
    )
    text = read(page.encode(), suffix)[""]
    assert "# Café & bar" in text and "[A picture, not shown: Logo]" in text
    assert not any(hidden in text for hidden in ("p{}", "let x", "AAAA"))


def test_the_content_counts_for_more_than_the_name():
    assert read(pdf("One"), ".txt") == {"page 1": "One"}
    assert read(word("One"), "") == read(b"One", ".pdf") == {"": "One"}


def test_a_photo_is_upright_scaled_down_and_loses_its_details():
    details = PIL.Image.Exif()
    details[0x0112], details[0x010F] = 6, "Snapmaker"  # turned, and the camera
    [photo] = parse(picture("JPEG", (3136, 100), exif=details), ".png", images=True)
    assert (photo.image.media_type, photo.image.width, photo.image.height) == (
        "image/jpeg",
        50,
        1568,
    )
    assert b"Snapmaker" not in photo.image.data


def test_a_transparent_image_is_put_on_white():
    PIL.Image.new("RGBA", (4, 4)).save(saved := io.BytesIO(), "WEBP", lossless=True)
    [clear] = parse(saved.getvalue(), ".webp", images=True)
    assert PIL.Image.open(io.BytesIO(clear.image.data)).getpixel((0, 0)) == (255, 255, 255)


OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(range(256)) * 4


@pytest.mark.parametrize(
    ("suffix", "data", "why"),
    [
        (".txt", b"", "no text"),
        (".txt", b" \n", "no text"),
        (".bin", bytes(range(256)), "it is not text"),
        (".png", picture()[:200], "damaged"),
        (".heic", b"\0\0\0\x18ftypheic" + bytes(50), "saving as PNG or JPEG"),
        (".pdf", b"%PDF-1.7 and no more", "damaged"),
        (".pdf", pdf("secret", password="open sesame"), "password"),
        (".docx", word("One")[:-40], "damaged"),
        (".xlsx", OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "password"),
        (".doc", OLD_OFFICE, "save it as .docx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gives_the_cause(suffix, data, why):
    [note] = parse(data, suffix, images=True)
    assert note.place == NOT_READ and why in note.text


def test_the_notice_of_a_cut_counts_what_was_kept(monkeypatch):
    monkeypatch.setattr(limits, "CHARACTERS", 10)
    assert read(pdf("123456", "123456", "123456")) == {
        NOT_READ: "only its first 10 characters were read, which end within page 2",
        "page 1": "123456",
        "page 2": "1234",
    }
    assert read(b"1234567890") == {"": "1234567890"}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text("aé字😀 .\n。", max_size=9), st.integers(1, 300)), max_size=6))
def test_passages_are_short_and_lose_nothing(runs):
    text = "".join(piece * times for piece, times in runs)
    passages = [each.text for each in passages_of(Section("", text))]
    assert "".join(passages) == text
    assert max(len(each.encode()) for each in passages) <= PASSAGE_BYTES


@pytest.mark.parametrize(
    "secret",
    [
        "-----BEGIN PRIVATE KEY-----\n" + "hunter\n" * 400 + "-----END PRIVATE KEY-----",
        "the password is hunter_2",
    ],
    ids=["long", "after its cue"],
)
def test_a_secret_that_is_cut_in_two_is_marked_wherever_masking_would_miss_it(secret):
    for before in range(430, 452):
        passages = list(passages_of(Section("", "a " * before + secret + " b" * 1000)))
        assert all(each.splits_secret for each in passages if "hunter" in mask_secrets(each.text))
        assert not passages[-1].splits_secret


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the real files")
@pytest.mark.parametrize(
    ("name", "place", "words"),
    [
        ("form.pdf", "page 1", "First Name: Alice"),
        ("invoice.pdf", "page 1", "GRAND TOTAL 5,738"),
        ("long-book.pdf", "page 90", "Beweise den Kongruenzsatz SSS"),
        ("paper.docx", "", "| 13 | 14 | 49e168b7"),
        ("paper.pdf", "page 1", "Large language models"),
        ("password.pdf", NOT_READ, "it needs a password"),
        ("sheets.xlsx", "sheet 09060124-b5e7-4717-9d07-3c046eb", "1,2,3,4"),
        ("two-columns.pdf", "page 1", "consectetuer adipiscing elit"),
    ],
)
def test_real_files(name, place, words):
    assert words in read((REAL / name).read_bytes(), Path(name).suffix)[place]
