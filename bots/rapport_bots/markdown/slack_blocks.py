"""Cut defused Markdown into Slack messages, keeping the source as it was written."""

import re
from collections.abc import Iterator, Sequence

from rapport_bots.markdown.parser import Block, Container, normalise, parse_blocks, parse_inline
from rapport_bots.markdown.parts import BREAK, Mark, Pen, Piece, Seam, cut, is_visible, length
from rapport_bots.markdown.slack_text import defuse

LIMIT = 12_000
# A stream cannot take text back, so a message ends at the first good seam on its way to the limit.
EARLY = {
    Seam.BLOCK: 10_500,
    Seam.NESTED: 11_000,
    Seam.LINE: 11_300,
    Seam.WORD: 11_600,
    Seam.GLYPH: 11_800,
}
MAX_REPEATED = 2_000  # the longest table header or link target that a next message repeats
MAX_MARKS = 4  # the deepest emphasis that is reopened

_ENDLESS_FENCE = re.compile(r"(?:`{200}(?=`)|~{200}(?=~))")  # too long to close and reopen
_LANGUAGE = re.compile(r"[\w+#.-]{0,32}")


def slack_parts(markdown: str) -> list[str]:
    """Draw Markdown for `markdown_text` and streams, as messages that fit and ping nobody.

    As an answer grows its parts only grow, so a fence that the answer leaves open stays open.
    """
    source = defuse(_ENDLESS_FENCE.sub(rf"\g<0>{BREAK}", normalise(markdown)))
    if length(source) < min(EARLY.values()):
        return [source.lstrip("\n").rstrip()] if is_visible(source) else []
    return cut(_pieces(source), LIMIT, EARLY)


def _pieces(source: str) -> list[Piece]:
    lines = source.split("\n")
    pen = Pen()
    position = 0
    after_heading = False
    for block in parse_blocks(source):
        start, end = block.lines.start, block.lines.stop
        while end > start + 1 and not lines[end - 1].strip():
            end -= 1
        first = lines[start]
        content = 0 if block.token.type == "code_block" else block.column
        seam = Seam.NESTED if block.opened or after_heading else Seam.BLOCK
        lead = _markers(block.containers) if content else ""
        pen.line("\n".join([*lines[position:start], first[:content]]), seam, lead)
        _write_block(pen, block, [first[content:], *lines[start + 1 : end]])
        lines[end - 1], position = "", end - 1
        after_heading = block.token.type == "heading_open"
    if pen.pieces and length(pen.pieces[0].glue) < MAX_REPEATED:
        pen.pieces[0].reopen = pen.pieces[0].glue.lstrip("\n")
    return pen.pieces


def _markers(containers: Sequence[Container]) -> str:
    """Reopen containers, with their content in the columns where the source has it."""
    return "".join(
        f"{each.marker} ".rjust(min(each.width, len(each.marker) + 4)).ljust(each.width)
        for each in containers
    )


def _indent(containers: Sequence[Container]) -> str:
    return "".join("> " if each.is_quote else " " * each.width for each in containers)


def _write_block(pen: Pen, block: Block, lines: list[str]) -> None:
    pen.margin = _markers(block.containers)
    if block.is_code:
        _write_code(pen, block, lines)
    elif block.token.type == "table_open":
        _write_table(pen, block, lines)
    else:
        if block.token.type == "heading_open":
            pen.margin += f"{block.token.markup} "
        _write_inline(pen, "\n".join(lines))


def _write_code(pen: Pen, block: Block, lines: list[str]) -> None:
    fence, indent = block.token.markup, _indent(block.containers)
    if not fence:  # indented code
        pen.margin += "    "
        pen.verbatim(lines[0])
        for line in lines[1:]:
            pen.line("\n", Seam.LINE, "")
            pen.verbatim(line)
        return
    language = next(iter(_LANGUAGE.findall(block.token.info.strip())))
    opening = f"{pen.margin}{fence}{language}\n"
    pen.atom(lines[0][: len(fence) + 40])
    pen.margin, pen.ending = opening + indent, f"\n{indent}{fence}"
    if info := lines[0][len(fence) + 40 :]:
        pen.verbatim(info)
    code = block.token.content.removesuffix("\n").count("\n") + bool(block.token.content)
    for number, line in enumerate(lines[1:], 1):
        if number > code:  # the closing fence, which is never a message's first line
            pen.pieces[-1].text += "\n" + line[: len(indent) + MAX_REPEATED]
        else:
            pen.line("\n", Seam.LINE if number > 1 else Seam.GLYPH, opening)
            pen.verbatim(line)
    pen.ending = ""


def _write_table(pen: Pen, block: Block, lines: list[str]) -> None:
    header = f"{pen.margin}{lines[0]}\n{lines[1]}\n"
    if length(header) > MAX_REPEATED:
        header = ""
    _write_inline(pen, lines[0])
    for number, line in enumerate(lines[1:], 1):
        pen.line("\n", Seam.LINE if number > 2 else Seam.GLYPH, header if number > 1 else "")
        _write_inline(pen, line)


def _write_inline(pen: Pen, text: str) -> None:
    position = 0
    for start, end, mark in _delimiters(text):
        _write_lines(pen, text[position:start])
        if mark:
            pen.open(mark)
        else:
            pen.close()
        position = end
    _write_lines(pen, text[position:])


def _write_lines(pen: Pen, text: str) -> None:
    first, *others = text.split("\n")
    pen.words(first)
    for line in others:
        content = line.lstrip(" \t" + ">" * (">" in pen.margin))
        pen.line("\n" + line.removesuffix(content), Seam.LINE, pen.margin)
        pen.words(content)


def _delimiters(text: str) -> Iterator[tuple[int, int, Mark | None]]:
    """Find the source that opens a mark, and with no mark the source that closes the last one."""
    closers: list[tuple[int, int, None] | None] = []
    for token in parse_inline(text):
        if token.type == "code_inline":
            (start, end), size = token.meta["span"], len(token.markup)
            yield start, start + size, Mark(token.markup, token.markup)
            yield end - size, end, None
        elif token.type == "link_open":
            start, end = token.meta["span"]
            target = text.rfind("](", start, end)
            if token.markup == "autolink" or end - target > MAX_REPEATED:
                closers.append(None)
            else:
                closers.append((target, end, None))
                yield start, start + 1, Mark("[", text[target:end])
        elif token.type == "link_close":
            if closer := closers.pop():
                yield closer
        elif token.nesting and token.level < MAX_MARKS:
            # The token of `**` is its inner star.
            (start, end), size = token.meta["span"], len(token.markup)
            if token.nesting > 0:
                yield end - size, end, Mark(token.markup, token.markup)
            else:
                yield start, start + size, None
