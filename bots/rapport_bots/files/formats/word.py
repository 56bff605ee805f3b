"""Word documents, through mammoth: with tables, notes and comments, and changes as if accepted."""

import io
import re
from collections.abc import Iterator

import mammoth

from rapport_bots.files.formats.html import markdown_of
from rapport_bots.files.sections import Section, UnreadPart


def read(data: bytes) -> Iterator[Section | UnreadPart]:
    html = mammoth.convert_to_html(
        io.BytesIO(data),
        style_map="comment-reference => sup",  # without a style, comments are left out
        convert_image=mammoth.images.img_element(lambda image: {}),
    ).value
    if "<img" in html and not re.search(r">\s*[^<\s]", html):
        yield UnreadPart("it holds only pictures, so attach those, or save it as PDF")
    else:
        yield Section("", markdown_of(html))
