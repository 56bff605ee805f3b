"""Parse Markdown into a flat list of blocks that know their place in the source."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

MAX_LEVEL = 16  # eight lists deep; markers past it are drawn as text

# Balanced brackets belong to an address; the punctuation that ends a sentence does not.
_URL_CHARACTER = r"[^\s<>()\[\]`*\"\\\u200b\u3000-\u303f\uff00-\uff65]"
_URL_REST = rf"://(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*\))+(?<![.,:;!?'_~])"
URL = re.compile(rf"(?i:https?){_URL_REST}")
_AFTER_SCHEME = re.compile(rf"(?i:(?<=http)|(?<=https)){_URL_REST}")
BAR = re.compile(r"(?<!\\)\|")  # ends a table's cell, even inside backticks
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")

InlineRule = Callable[[StateInline, bool], bool]


@dataclass(frozen=True)
class Container:
    """A quote or a list item around a block."""

    marker: str  # ">", a bullet, or the number that a reader would see, such as "7."
    width: int  # the columns from its parent's content to its own

    @property
    def is_quote(self) -> bool:
        return self.marker == ">"


@dataclass
class Block:
    """A paragraph, heading, rule, code block or table, or a container with nothing in it."""

    token: Token
    containers: tuple[Container, ...]
    opened: int  # how many of the containers began before this block
    column: int = 0  # where it starts in its first line, after their markers
    rows: list[list[Token]] = field(default_factory=list)  # inline content; a table has many
    styles: list[str] = field(default_factory=list)  # the alignment of a table's columns

    @property
    def lines(self) -> range:
        start, end = self.token.map or (0, 0)
        return range(start, end)

    @property
    def is_code(self) -> bool:
        return self.token.type in ("fence", "code_block")


def clean(text: str) -> str:
    """Unify line ends, and replace the characters that no platform accepts."""
    return _UNSENDABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def normalise(markdown: str) -> str:
    """Clean Markdown, and fold a row's surplus cells, which parsers drop, into its last one."""
    source = clean(markdown)
    lines = source.split("\n")
    for block in parse_blocks(source) if "|" in source else ():
        for number in block.lines[2:] if block.styles else ():
            cells = BAR.split(lines[number])
            last = len(block.styles) - bool(cells[0].strip(" \t>"))
            end = len(cells) - (not cells[-1].strip())
            if end > last:
                cells[last:end] = ["\\|".join(cells[last:end])]
                lines[number] = "|".join(cells)
    return "\n".join(lines)


def parse_inline(source: str) -> list[Token]:
    """Parse running text. The tokens of marks carry their `span` in `source` as `meta`."""
    return _PARSER.parseInline(source)[0].children or []


def parse_blocks(source: str) -> Iterator[Block]:
    """Yield the blocks of normalised Markdown in order, their inline content unparsed."""
    tokens: list[Token] = []
    columns: dict[int, int] = {}
    _PARSER.block.parse(source, _PARSER, {"columns": columns}, tokens)
    containers: list[Container] = []
    indents = [0]
    numbers: list[int] = []
    opened = 0
    block: Block | None = None
    for index, token in enumerate(tokens):
        column = columns.get(token.map[0], 0) if token.map else 0
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                numbers.append(int(token.attrs.get("start", 1)))
            case "bullet_list_close" | "ordered_list_close":
                numbers.pop()
            case "blockquote_open":
                containers.append(Container(">", 2))
                indents.append(0)
            case "list_item_open":
                marker = f"{numbers[-1]}{token.markup}" if token.info else token.markup
                numbers[-1] += 1
                indents.append(token.meta.get("indent", indents[-1] + len(marker) + 1))
                containers.append(Container(marker, indents[-1] - indents[-2]))
            case "blockquote_close" | "list_item_close":
                if opened < len(containers):
                    yield Block(tokens[index - 1], tuple(containers), opened)
                containers.pop()
                indents.pop()
                opened = len(containers)
            case "paragraph_open" | "heading_open" | "table_open":
                block = Block(token, tuple(containers), opened, column)
                opened = len(containers)
            case "tr_open" if block:
                block.rows.append([])
            case "th_open" if block:
                block.styles.append(str(token.attrs.get("style", "")))
            case "inline" if block:
                block.rows = block.rows or [[]]
                block.rows[-1].append(token)
            case "paragraph_close" | "heading_close" | "table_close" if block:
                yield block
            case "fence" | "code_block" | "hr":
                yield Block(token, tuple(containers), opened, column)
                opened = len(containers)


def _watch_nesting(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Note where content starts, and stop nesting before the parser would drop text."""
    position = state.bMarks[start] + state.tShift[start]
    state.env["columns"][start] = position - state.src.rfind("\n", 0, position) - 1
    if state.tokens and state.tokens[-1].type == "list_item_open":
        state.tokens[-1].meta["indent"] = state.blkIndent
    rules = (rules_block.fence, rules_block.paragraph)
    return state.level >= MAX_LEVEL and any(rule(state, start, end, silent) for rule in rules)


def _bare_url(state: StateInline, silent: bool) -> bool:
    """Keep an address whole, so that `/__init__.py` in it is not emphasis."""
    rest = _AFTER_SCHEME.match(state.src, state.pos, state.posMax)
    if silent or not rest:
        return False
    state.pending += rest[0]
    state.pos = rest.end()
    return True


def _with_spans(rule: InlineRule) -> InlineRule:
    """Make a rule note the source that each of its tokens stands for."""

    def spanned(state: StateInline, silent: bool) -> bool:
        start, first = state.pos, len(state.tokens) + bool(state.pending)
        if not rule(state, silent):
            return False
        tokens = state.tokens[first:]
        if tokens and tokens[0].type == "text":  # delimiters, which may pair up later
            for token in tokens:
                token.meta["span"] = (start, start := start + len(token.content))
        elif tokens:
            tokens[0].meta["span"] = tokens[-1].meta["span"] = (start, state.pos)
        return True

    return spanned


def _build_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    # Both let a later line change or hide an earlier one, which a growing answer cannot afford.
    parser.disable(["reference", "lheading"])
    parser.block.ruler.before("table", "watch_nesting", _watch_nesting)
    parser.inline.ruler.after("text", "bare_url", _bare_url)
    for name, rule in {
        "backticks": rules_inline.backtick,
        "strikethrough": rules_inline.strikethrough.tokenize,
        "emphasis": rules_inline.emphasis.tokenize,
        "link": rules_inline.link,
        "autolink": rules_inline.autolink,
    }.items():
        parser.inline.ruler.at(name, _with_spans(rule))
    return parser


_PARSER = _build_parser()
