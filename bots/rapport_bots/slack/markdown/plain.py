"""An answer as plain Slack messages, for when Slack refuses to draw its Markdown."""

from xml.sax.saxutils import escape

from rapport_bots.markdown.parser import clean
from rapport_bots.markdown.splitter import Boundary, PieceWriter, join_into_messages

LIMIT = 4_000  # of an edit's `text`


def plain_parts(markdown: str) -> list[str]:
    """Split the source as it was written, escaped for `text` so that it pings nobody."""
    writer = PieceWriter()
    boundary = Boundary.BLOCK
    for line in escape(clean(markdown)).split("\n"):
        writer.line("\n", boundary, "")
        writer.words(line)
        boundary = Boundary.LINE if line.strip() else Boundary.BLOCK
    return join_into_messages(writer.pieces, LIMIT)
