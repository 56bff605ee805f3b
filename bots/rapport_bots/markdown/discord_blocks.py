"""Draw Markdown's blocks in Discord's dialect."""

import re
from collections.abc import Sequence

from rapport_bots.markdown.discord_tables import lay_out
from rapport_bots.markdown.discord_text import defuse, plain, write_inline, write_text
from rapport_bots.markdown.parser import Block, Container, normalise, parse_blocks
from rapport_bots.markdown.parts import BREAK, Pen, Seam, cut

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
    pen = Pen()
    previous: Block | None = None
    for block in parse_blocks(source):
        glue = "\n"
        if not lines[block.lines.start - 1].strip(" \t>"):  # keep the author's blank line
            glue += "> \n" if _is_quoted(block.containers[: block.opened]) else "\n"
        after_heading = previous is not None and previous.token.type == "heading_open"
        seam = Seam.LINE if after_heading else Seam.NESTED if block.opened else Seam.BLOCK
        if block.is_code or block.token.type == "table_open":
            _write_fixed_width(pen, block, glue, seam)
        else:
            _write_prose(pen, block, glue, seam)
        previous = block
    return cut(pen.pieces, LIMIT)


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


def _write_prose(pen: Pen, block: Block, glue: str, seam: Seam) -> None:
    prefix = _prefix(block.containers, block.opened)
    indent = _prefix(block.containers, len(block.containers))
    source = block.rows[0][0].content if block.rows else ""
    heading = ""
    if block.token.type == "heading_open" and source:
        heading = f"{block.token.markup[:MAX_HEADING]} "
    pen.margin = indent + heading
    pen.line(glue + prefix + heading, seam, prefix + heading)
    written = len(pen.pieces)
    write_inline(pen, source, indent)
    if len(pen.pieces) == written:
        pen.atom(RULE if block.token.type == "hr" else "")


def _write_fixed_width(pen: Pen, block: Block, glue: str, seam: Seam) -> None:
    """Write code or a table at the left edge, as Discord would take an indent for part of it."""
    info = block.token.info.strip()
    language = info if _LANGUAGE.fullmatch(info) else ""
    starts_item = not all(each.is_quote for each in block.containers[block.opened :])
    if starts_item or info != language:
        prefix = _prefix(block.containers, block.opened)
        pen.margin = ""
        pen.line(glue + prefix, seam, prefix)
        write_text(pen, info if info != language else BREAK, line_start=True)
        glue, seam = "\n", Seam.LINE
    for text in [_as_code(block.token.content)] if block.is_code else _tables(block):
        for fenced in _fenced(language, text):
            pen.line(glue, seam, "")
            pen.atom(fenced)
            glue, seam = "\n", Seam.BLOCK


def _tables(block: Block) -> list[str]:
    header, *rows = (
        [_as_code(_LINE_BREAK_TAG.sub(" ", plain(cell.content))) for cell in row]
        for row in block.rows
    )
    return list(lay_out(header, rows, block.styles, LIMIT - 2 * len(f"{FENCE}\n")))


def _as_code(text: str) -> str:
    """Break what would ping, or end the fence: Discord has no longer one."""
    return _FENCE_IN_CODE.sub(f"``{BREAK}", defuse(text.removesuffix("\n")))


def _fenced(language: str, code: str) -> list[str]:
    """Fence code in as few blocks as fit a message each, so that it can be copied whole."""
    pen = Pen()
    opening = f"{FENCE}{language}\n"
    first, *others = code.split("\n")
    pen.atom(opening + first[:1])  # so that no message ends with an empty block
    pen.margin, pen.ending = opening, f"\n{FENCE}"
    if first[1:]:
        pen.verbatim(first[1:])
    for line in others:
        pen.line("\n", Seam.LINE, opening)
        pen.verbatim(line)
    pen.pieces[-1].text += pen.ending
    return cut(pen.pieces, LIMIT)
