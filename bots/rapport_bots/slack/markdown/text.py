"""Sanitize Markdown for Slack, changing as little as possible.

Slack draws standard Markdown, and its streams can only append. So the source is kept, and what
is added depends on the text before it: a finished answer starts with what was already sent.
"""

import re
from collections.abc import Iterator

from rapport_bots.markdown.parser import BAR, Block, parse_blocks, parse_inline
from rapport_bots.markdown.splitter import ZERO_WIDTH_SPACE

# Slack may look for mentions before it looks for code, so code is not trusted to hide one.
# One letter settles most, which leaves `<!DOCTYPE html>` and `<!-- -->` as they were written.
_CODE_HAZARD = re.compile(
    r"<!(?=[ceghs]|(?i:channel|everyone|group|here|subteam))"
    r"|<@(?=\w)"
    r"|@(?<![\w/]@)(?=(?i:channel|everyone|here)\b)"
)
_PROSE_HAZARD = re.compile(
    r"""
      (?P<harmless> \\\\ | \]\(< (?=https?://[^|<>]*>) )
    | \\<
    | (?P<angle> < )
    | (?i: &lt; | &\#0*60; | &\#x0*3c; ) (?=[!@\#&\\])    # in case entities are decoded first
    | (?: (?<![^\W_]) (?<![/=]) @ | &commat; | &\#0*64; | (?i: &\#x0*40; ) ) (?=[\w&])
    | ! (?=\[)                                            # an image becomes a link
    | \[\] (?=\()                                         # a link with no label shows its target
    | \] [(:] \s* (?=[!@\#&%\\])                          # a target that reads as a mention
    """,
    re.VERBOSE,
)
_WEB_AUTOLINK = re.compile(r"<https?://[^|]*>")
_UNFINISHED = re.compile(r"(?<![\\`])`|<https?://[^\s|<>]*$")


def sanitize(source: str) -> str:
    """Return normalised Markdown in which nothing pings and no image loads."""
    lines = source.split("\n")
    for block in parse_blocks(source):
        start, end = block.lines.start, block.lines.stop
        lines[start:end] = _sanitize_block(block, lines[start:end], end == len(lines)).split("\n")
    return "\n".join(lines)


def _sanitize_block(block: Block, lines: list[str], growing: bool) -> str:
    if block.is_code:
        return _sanitize_code("\n".join(lines))
    if block.token.type != "table_open":
        return _sanitize_inline("\n".join(lines), growing)
    *cells, last = re.split(rf"(\n|{BAR.pattern})", "\n".join(lines))
    return "".join(_sanitize_inline(cell, False) for cell in cells) + _sanitize_inline(
        last, growing
    )


def _sanitize_inline(text: str, growing: bool) -> str:
    drawn: list[str] = []
    position = 0
    for start, end in _verbatim_spans(text, growing):
        drawn += _sanitize_prose(text[position:start]), _sanitize_code(text[start:end])
        position = end
    return "".join(drawn) + _sanitize_prose(text[position:])


def _verbatim_spans(text: str, growing: bool) -> Iterator[tuple[int, int]]:
    """Find code spans and `<https://…>` links, and one that is still being written."""
    end = 0
    for token in parse_inline(text) if "`" in text or "<" in text else ():
        if token.type == "code_inline" or (
            token.type == "link_open" and _WEB_AUTOLINK.fullmatch(text, *token.meta["span"])
        ):
            start, end = token.meta["span"]
            if "\n" not in text[start:end] or _is_harmless_as_prose(text[start:end]):
                yield start, end
    opener = _UNFINISHED.search(text, max(end, text.rfind("\n"))) if growing else None
    if opener and _is_harmless_as_prose(text[opener.start() :]):
        yield opener.start(), len(text)


def _is_harmless_as_prose(code: str) -> bool:
    """Check a span that Slack may not take for code: it is unclosed, or crosses lines."""
    return not any(risk in code.lower() for risk in ("](", "]:", "<img", "&lt;", "&#", "<\\"))


def _sanitize_code(code: str) -> str:
    return _CODE_HAZARD.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", code)


def _sanitize_prose(text: str) -> str:
    def sanitized(hazard: re.Match[str]) -> str:
        if hazard["angle"]:
            opens_mention = text.startswith(tuple("!@#&\\"), hazard.end())
            return "&lt;" + ZERO_WIDTH_SPACE * opens_mention
        return hazard[0] if hazard["harmless"] else hazard[0] + ZERO_WIDTH_SPACE

    return _PROSE_HAZARD.sub(sanitized, text)
