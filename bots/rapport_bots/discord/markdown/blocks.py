"""Draw Markdown's blocks in Discord's dialect."""

import re
from collections.abc import Sequence

from rapport_bots.discord.markdown.tables import lay_out
from rapport_bots.discord.markdown.text import escape_mentions, plain_text, write_inline, write_text
from rapport_bots.markdown.parser import Block, Container, normalise, parse_blocks
from rapport_bots.markdown.splitter import (
    ZERO_WIDTH_SPACE,
    Boundary,
    PieceWriter,
    join_into_messages,
)

LIMIT = 2_000
FENCE = "```"
RULE = "─" * 20
MAX_HEADING = 3  # Discord has no smaller ones

_LANGUAGE = re.compile(r"[A-Za-z0-9_+#.-]{0,32}")
_FENCE_IN_CODE = re.compile(r"``(?=`)")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>|[\t\n]")


def discord_parts(markdown: str) -> list[str]:
    """Draw Markdown as Discord messages that fit, ping nobody and show no preview."""
    source = normalise(markdown)
    lines = source.split("\n")
    writer = PieceWriter()
    previous: Block | None = None
    for block in parse_blocks(source):
        separator = "\n"
        if not lines[block.lines.start - 1].strip(" \t>"):  # keep the author's blank line
            separator += "> \n" if _is_quoted(block.containers[: block.opened]) else "\n"
        after_heading = previous is not None and previous.token.type == "heading_open"
        boundary = (
            Boundary.LINE if after_heading else Boundary.NESTED if block.opened else Boundary.BLOCK
        )
        if block.is_code or block.token.type == "table_open":
            _write_fixed_width(writer, block, separator, boundary)
        else:
            _write_prose(writer, block, separator, boundary)
        previous = block
    return join_into_messages(writer.pieces, LIMIT)


def _is_quoted(containers: Sequence[Container]) -> bool:
    return any(container.is_quote for container in containers)


def _prefix(containers: Sequence[Container], opened: int) -> str:
    """Start a line. Discord quotes only one level deep, and only from the start of a line."""
    prefix = "> " * _is_quoted(containers)
    for index, container in enumerate(containers):
        if container.is_quote:
            prefix += "│ " * _is_quoted(containers[:index])
        else:
            number = container.marker[:-1]
            marker = f"{number}. " if number else "- "
            prefix += marker if index >= opened else " " * len(marker)
    return prefix


def _write_prose(writer: PieceWriter, block: Block, separator: str, boundary: Boundary) -> None:
    prefix = _prefix(block.containers, block.opened)
    indent = _prefix(block.containers, len(block.containers))
    source = block.rows[0][0].content if block.rows else ""
    heading = ""
    if block.token.type == "heading_open" and source:
        heading = f"{block.token.markup[:MAX_HEADING]} "
    writer.margin = indent + heading
    writer.line(separator + prefix + heading, boundary, prefix + heading)
    written = len(writer.pieces)
    write_inline(writer, source, indent)
    if len(writer.pieces) == written:
        writer.atom(RULE if block.token.type == "hr" else "")


def _write_fixed_width(
    writer: PieceWriter, block: Block, separator: str, boundary: Boundary
) -> None:
    """Write code or a table at the left edge, as Discord would take an indent for part of it."""
    info = block.token.info.strip()
    language = info if _LANGUAGE.fullmatch(info) else ""
    starts_item = not all(each.is_quote for each in block.containers[block.opened :])
    if starts_item or info != language:
        prefix = _prefix(block.containers, block.opened)
        writer.margin = ""
        writer.line(separator + prefix, boundary, prefix)
        write_text(writer, info if info != language else ZERO_WIDTH_SPACE, line_start=True)
        separator, boundary = "\n", Boundary.LINE
    for text in [_as_code(block.token.content)] if block.is_code else _tables(block):
        for fenced in _fenced(language, text):
            writer.line(separator, boundary, "")
            writer.atom(fenced)
            separator, boundary = "\n", Boundary.BLOCK


def _tables(block: Block) -> list[str]:
    header, *rows = (
        [_as_code(_LINE_BREAK_TAG.sub(" ", plain_text(cell.content))) for cell in row]
        for row in block.rows
    )
    return list(lay_out(header, rows, block.styles, LIMIT - 2 * len(f"{FENCE}\n")))


def _as_code(text: str) -> str:
    """Escape mentions and triple backticks. Discord has no longer fence to put around those."""
    return _FENCE_IN_CODE.sub(f"``{ZERO_WIDTH_SPACE}", escape_mentions(text.removesuffix("\n")))


def _fenced(language: str, code: str) -> list[str]:
    """Fence code in as few blocks as fit a message each, so that it can be copied whole."""
    writer = PieceWriter()
    opening = f"{FENCE}{language}\n"
    first, *others = code.split("\n")
    writer.atom(opening + first[:1])  # so that no message ends with an empty block
    writer.margin, writer.ending = opening, f"\n{FENCE}"
    if first[1:]:
        writer.verbatim(first[1:])
    for line in others:
        writer.line("\n", Boundary.LINE, opening)
        writer.verbatim(line)
    writer.pieces[-1].text += writer.ending
    return join_into_messages(writer.pieces, LIMIT)
