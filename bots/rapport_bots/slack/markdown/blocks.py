"""Split sanitized Markdown into Slack messages, keeping the source as it was written."""

import re
from collections.abc import Iterator, Sequence

from rapport_bots.markdown.parser import Block, Container, normalise, parse_blocks, parse_inline
from rapport_bots.markdown.splitter import (
    ZERO_WIDTH_SPACE,
    Boundary,
    Mark,
    Piece,
    PieceWriter,
    is_visible,
    join_into_messages,
    utf16_length,
)
from rapport_bots.slack.markdown.text import sanitize

LIMIT = 12_000
# A stream cannot take text back, so a message ends at the first good boundary near the limit.
SOFT_LIMITS = {
    Boundary.BLOCK: 10_500,
    Boundary.NESTED: 11_000,
    Boundary.LINE: 11_300,
    Boundary.WORD: 11_600,
    Boundary.GRAPHEME: 11_800,
}
# Slack makes blocks of Markdown, and refuses over 50, or a table of over 100 rows or 10,000
# characters. These leave room for what a next message reopens.
MAX_BLOCKS, MAX_ROWS, MAX_TABLE = 45, 95, 7_500
MAX_REPEATED = 2_000  # the longest table header or link target that a next message repeats
MAX_MARKS = 4  # the deepest emphasis that is reopened

_ENDLESS_FENCE = re.compile(r"(?:`{200}(?=`)|~{200}(?=~))")  # too long to close and reopen
_LANGUAGE = re.compile(r"[\w+#.-]{0,32}")


def slack_parts(markdown: str) -> list[str]:
    """Draw Markdown for `markdown_text` and streams, as messages that fit and ping nobody.

    As an answer grows its parts only grow, so a fence that the answer leaves open stays open.
    """
    source = sanitize(_ENDLESS_FENCE.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", normalise(markdown)))
    if utf16_length(source) < MAX_TABLE and source.count("\n") < MAX_BLOCKS:
        return [source.lstrip("\n").rstrip()] if is_visible(source) else []
    return join_into_messages(_pieces(source), LIMIT, SOFT_LIMITS)


def _pieces(source: str) -> list[Piece]:
    lines = source.split("\n")
    writer = PieceWriter()
    position = 0
    after_heading, open_list = False, None
    for block in parse_blocks(source):
        start, end = block.lines.start, block.lines.stop
        while end > start + 1 and not lines[end - 1].strip():
            end -= 1
        first = lines[start]
        content = 0 if block.token.type == "code_block" else block.column
        boundary = Boundary.NESTED if block.opened or after_heading else Boundary.BLOCK
        prefix = _markers(block.containers) if content else ""
        writer.line("\n".join([*lines[position:start], first[:content]]), boundary, prefix)
        written = len(writer.pieces)
        _write_block(writer, block, [first[content:], *lines[start + 1 : end]])
        if writer.pieces[written:] and not (open_list and open_list == _list_of(block)):
            writer.pieces[written].load += 1 / MAX_BLOCKS
        open_list = _list_of(block)
        lines[end - 1], position = "", end - 1
        after_heading = block.token.type == "heading_open"
    if writer.pieces and utf16_length(writer.pieces[0].separator) < MAX_REPEATED:
        writer.pieces[0].reopen = writer.pieces[0].separator.lstrip("\n")
    return writer.pieces


def _list_of(block: Block) -> str | None:
    """Name the kind of list that a block is an item's text in. A run of those is one block."""
    containers = block.containers
    is_item = block.token.type == "paragraph_open" and block.opened < len(containers)
    if not is_item or any(each.is_quote for each in containers):
        return None
    return containers[0].marker[-1]


def _markers(containers: Sequence[Container]) -> str:
    """Reopen containers, with their content in the columns where the source has it."""
    return "".join(
        f"{each.marker} ".rjust(min(each.width, len(each.marker) + 4)).ljust(each.width)
        for each in containers
    )


def _indent(containers: Sequence[Container]) -> str:
    return "".join("> " if each.is_quote else " " * each.width for each in containers)


def _write_block(writer: PieceWriter, block: Block, lines: list[str]) -> None:
    writer.margin = _markers(block.containers)
    if block.is_code:
        _write_code(writer, block, lines)
    elif block.token.type == "table_open":
        _write_table(writer, block, lines)
    else:
        if block.token.type == "heading_open":
            writer.margin += f"{block.token.markup} "
        _write_inline(writer, "\n".join(lines))


def _write_code(writer: PieceWriter, block: Block, lines: list[str]) -> None:
    fence, indent = block.token.markup, _indent(block.containers)
    if not fence:  # indented code
        writer.margin += "    "
        writer.verbatim(lines[0])
        for line in lines[1:]:
            writer.line("\n", Boundary.LINE, "")
            writer.verbatim(line)
        return
    language = next(iter(_LANGUAGE.findall(block.token.info.strip())))
    opening = f"{writer.margin}{fence}{language}\n"
    writer.atom(lines[0][: len(fence) + 40])
    writer.margin, writer.ending = opening + indent, f"\n{indent}{fence}"
    if info := lines[0][len(fence) + 40 :]:
        writer.verbatim(info)
    code = block.token.content.removesuffix("\n").count("\n") + bool(block.token.content)
    for number, line in enumerate(lines[1:], 1):
        if number > code:  # the closing fence, which is never a message's first line
            writer.pieces[-1].text += "\n" + line[: len(indent) + MAX_REPEATED]
        else:
            writer.line("\n", Boundary.LINE if number > 1 else Boundary.GRAPHEME, opening)
            writer.verbatim(line)
    writer.ending = ""


def _write_table(writer: PieceWriter, block: Block, lines: list[str]) -> None:
    header = f"{writer.margin}{lines[0]}\n{lines[1]}\n"
    if utf16_length(header) > MAX_REPEATED:
        header = ""
    _write_inline(writer, lines[0])
    for number, line in enumerate(lines[1:], 1):
        writer.line(
            "\n", Boundary.LINE if number > 2 else Boundary.GRAPHEME, header if number > 1 else ""
        )
        written = len(writer.pieces)
        _write_inline(writer, line)
        if number > 1 and writer.pieces[written:]:
            writer.pieces[written].load = max(1 / MAX_ROWS, len(line) / MAX_TABLE)


def _write_inline(writer: PieceWriter, text: str) -> None:
    position = 0
    for start, end, mark in _delimiters(text):
        _write_lines(writer, text[position:start])
        if mark:
            writer.open(mark)
        else:
            writer.close()
        position = end
    _write_lines(writer, text[position:])


def _write_lines(writer: PieceWriter, text: str) -> None:
    first, *others = text.split("\n")
    writer.words(first)
    for line in others:
        content = line.lstrip(" \t" + ">" * (">" in writer.margin))
        writer.line("\n" + line.removesuffix(content), Boundary.LINE, writer.margin)
        writer.words(content)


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
