"""Web pages as Markdown, through markdownify."""

from collections.abc import Iterator
from typing import Any

from markdownify import MarkdownConverter

from rapport_bots.files.sections import Section


class _Converter(MarkdownConverter):
    def convert_img(self, el: Any, text: str, parent_tags: Any) -> str:
        """Mark a picture without its address, which can be the whole picture."""
        return picture_mark(el.get("alt", ""))

    def convert_title(self, el: Any, text: str, parent_tags: Any) -> str:
        return f"{text}\n\n"


def read(html: str) -> Iterator[Section]:
    """Yield what a page shows. One that shows nothing is a program, so yield its source."""
    text = markdown_of(html)
    yield Section("", f"[The page's text, without its markup]\n{text}" if text.strip() else html)


def markdown_of(html: str) -> str:
    return _Converter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    ).convert(html)


def picture_mark(description: str) -> str:
    return f"[A picture, not shown: {' '.join(description.split()) or 'no description'}]"
