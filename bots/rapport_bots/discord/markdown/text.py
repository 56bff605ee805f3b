"""Write inline Markdown (emphasis, code spans and links) in Discord's dialect."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from markdown_it.token import Token

from rapport_bots.markdown.parser import URL, clean, parse_inline
from rapport_bots.markdown.splitter import (
    ZERO_WIDTH_SPACE,
    Boundary,
    Mark,
    PieceWriter,
    utf16_length,
)

MAX_URL = 1_200  # a longer address leaves no room in a message, and is drawn as text

_EMPHASIS = {"strong": "**", "em": "*", "s": "~~"}
_MENTION = re.compile(r"@(?=everyone|here)|<(?=@[!&]?\d)")
_SPECIAL = re.compile(r"[\\*_~`|\[\]<]")
_LINE_MARKER = re.compile(r"^([ \t]*(?:\d+(?=\.(?:\s|$))|(?=[-#>])))", re.MULTILINE)
_PREVIEWED = re.compile(r"(?i:https?:(?=//)|discord(?=\.gg/|(?:app)?\.com/invite/))")


def discord_literal(text: str) -> str:
    """Draw someone's words as they were typed: no formatting, no ping and no preview."""
    drawn = (_address(run) if is_url else _escape(run) for run, is_url in _runs(clean(text)))
    return _escape_markers("".join(drawn))


def escape_mentions(text: str) -> str:
    """Keep mentions from pinging, even in code: Discord finds them without parsing Markdown."""
    return _MENTION.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", text)


def plain_text(source: str) -> str:
    """Return the words of running text without its marks, each link followed by its target."""
    return "".join(token.content or " " * ("break" in token.type) for token in _spell_out(source))


def write_inline(writer: PieceWriter, source: str, indent: str) -> None:
    """Write running text, starting each further line with `indent`."""
    line_start = True
    for token in _merged(_spell_out(source, keep_links=True)):
        if token.type == "text":
            for number, line in enumerate(token.content.split("\n")):
                if number:
                    writer.line("\n" + indent, Boundary.LINE, writer.margin)
                write_text(writer, line, line_start or number > 0)
        elif token.type == "code_inline":
            _write_code(writer, token.content)
        elif token.nesting > 0:
            stars = _EMPHASIS.get(token.tag)
            writer.open(Mark(stars, stars) if stars else Mark("[", f"]({_address(_href(token))})"))
        else:
            writer.close()
        line_start = token.type == "text" and token.content.endswith("\n")


def _spell_out(source: str, *, keep_links: bool = False) -> Iterator[Token]:
    """Yield tokens in which images are links, and links that cannot be masked are plain words."""
    tokens = parse_inline(source)
    endings: list[list[Token]] = []
    for index, token in enumerate(tokens):
        if token.type == "link_close":
            yield from endings.pop()
        elif token.type in ("link_open", "image"):
            inside = [_text(plain_text(token.content))] if token.type == "image" else []
            label, is_simple = _label(inside or _link_content(tokens, index))
            if keep_links and is_simple and not endings and _can_be_masked_link(label, token):
                yield Token("link_open", "a", 1, attrs={"href": _href(token)})
                ending = [Token("link_close", "a", -1), _title(token)]
            else:
                ending = [_target(label, token), _title(token)]
            if inside:
                yield from inside + ending
            else:
                endings.append(ending)
        else:
            yield token


def _link_content(tokens: Sequence[Token], start: int) -> list[Token]:
    following = (tokens[index] for index in range(start + 1, len(tokens)))
    return list(takewhile(lambda token: token.type != "link_close", following))


def _label(content: Sequence[Token]) -> tuple[str, bool]:
    """Return a link's words, and whether it is free of other links."""
    is_simple = not any(token.type in ("image", "link_open") for token in content)
    return "".join(token.content for token in content), is_simple


def _merged(tokens: Iterator[Token]) -> Iterator[Token]:
    """Drop emphasis inside its own kind and join neighbouring text, which may spell a mention."""
    kept: list[Token] = []
    depths = dict.fromkeys(_EMPHASIS, 0)
    for token in tokens:
        if token.tag in depths:
            depths[token.tag] += token.nesting
            if depths[token.tag] != (token.nesting > 0):
                continue
        kept.append(_text("\n") if token.type in ("softbreak", "hardbreak") else token)
    for is_text, run in groupby(kept, lambda token: token.type == "text"):
        if is_text:
            yield _text("".join(token.content for token in run))
        else:
            yield from run


def _can_be_masked_link(label: str, link: Token) -> bool:
    target = _href(link)
    is_web = target.startswith(("http://", "https://")) and len(_address(target)) <= MAX_URL
    return is_web and bool(label.strip()) and "://" not in label and link.markup != "autolink"


def _target(label: str, link: Token) -> Token:
    target = _href(link)
    if link.markup == "autolink" or target in ("", label):
        return _text("")
    return _text(f" ({target})" if label else target)


def _title(link: Token) -> Token:
    return _text(f" ({link.attrs['title']})" if "title" in link.attrs else "")


def _href(link: Token) -> str:
    return str(link.attrs.get("href", link.attrs.get("src")))


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)


def write_text(writer: PieceWriter, line: str, line_start: bool) -> None:
    """Write part of a line literally, keeping each address in one piece."""
    for run, is_url in _runs(line):
        if is_url:
            writer.atom(_address(run))
        else:
            writer.words(_escape_markers(_escape(run)) if line_start else _escape(run))
        line_start = False


def _write_code(writer: PieceWriter, code: str) -> None:
    code = re.sub("`(?=`)", f"`{ZERO_WIDTH_SPACE}", escape_mentions(code))
    writer.open(Mark("`` ", " ``") if "`" in code else Mark("`", "`"))
    writer.verbatim(code)
    writer.close()


def _runs(text: str) -> Sequence[tuple[str, bool]]:
    """Split text into addresses and what lies between them."""
    runs, position = [], 0
    for url in URL.finditer(text):
        if utf16_length(_address(url[0])) <= MAX_URL:
            runs += [(text[position : url.start()], False), (url[0], True)]
            position = url.end()
    return [*runs, (text[position:], False)]


def _address(url: str) -> str:
    """Wrap an address in the angle brackets that turn its preview off."""
    return "<" + re.sub("@(?=everyone|here)", "%40", url) + ">"


def _escape(text: str) -> str:
    return _SPECIAL.sub(
        r"\\\g<0>", _PREVIEWED.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", escape_mentions(text))
    )


def _escape_markers(text: str) -> str:
    return _LINE_MARKER.sub(r"\1\\", text)
