"""Read drawings the way the platforms would, with none of the code under test."""

import html
import re

from markdown_it import MarkdownIt

from rapport_bots.discord.markdown import discord_parts
from rapport_bots.slack.markdown import plain_parts, slack_parts
from tests.fakes.slack.surfaces import check_markdown

ZWSP = "\u200b"
STANDARD = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
SLACK_PING = re.compile(r"<!(channel|here|everyone|group|subteam)|<@[UW]")
DISCORD_PING = re.compile(r"@(everyone|here)|<@[!&]?\d")


def units(text):
    return len(text.encode("utf-16-le")) // 2


def tokens(markdown):
    for block in STANDARD.parse(markdown):
        yield from (block, *(block.children or ()))


def code_in(parts):
    return [token.content for part in parts for token in tokens(part) if token.type == "fence"]


def shown(markdown):
    """Return the words that a standard renderer shows."""
    return html.unescape(re.sub("<[^>]*>", "", STANDARD.render(markdown))).replace(ZWSP, "")


def assert_keeps_letters(text, parts):
    drawn = iter("".join(parts))
    assert all(letter in drawn for letter in text if letter.isalpha())


def check_slack(markdown):
    parts = slack_parts(markdown)
    for part in parts:
        assert units(part) <= 12_000
        assert part.replace(ZWSP, "").strip()
        assert not SLACK_PING.search(part)
        for token in tokens(part):
            assert token.type != "image"
            assert not re.match("[!@]", token.attrs.get("href", ""))
            assert token.type != "text" or not SLACK_PING.search(token.content)
    assert_keeps_letters(markdown, parts)
    return parts


def check_slack_blocks(markdown):
    parts = check_slack(markdown)
    for part in parts:
        check_markdown(part)
    return parts


def check_slack_plain(markdown):
    parts = plain_parts(markdown)
    assert all(part.strip() and units(part) <= 4_000 and "<" not in part for part in parts)
    assert_keeps_letters(markdown, parts)
    return parts


def check_discord(markdown, words=None):
    parts = discord_parts(markdown)
    for part in parts:
        assert units(part) <= 2_000
        assert part.replace(ZWSP, "").strip()
        assert not DISCORD_PING.search(part)
        prose = re.sub(r"(?s)\\.|```.*?```|``.+?``|`[^`]+`|<https?://[^\s>]*>", " ", part)
        assert not re.search(r"https?://|`", prose)  # a preview, or code left open
    assert_keeps_letters(shown(markdown) if words is None else words, parts)
    return parts


def growing(markdown, step=1):
    return (markdown[:end] for end in [*range(1, len(markdown), step), len(markdown)])
