"""Slack's own markup, mrkdwn: read it into plain text, and escape it in what the bot writes."""

import asyncio
import re
from xml.sax.saxutils import escape, unescape

from rapport_bots.slack.directory import Names

__all__ = ["TOKEN", "as_markdown", "escape", "plain_text", "without_mention"]

TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
MAX_LOOKUPS = 20
# Code and tokens come first, so that the marks inside them are passed over.
_EMPHASIS = re.compile(
    r"```(?s:.*?)```|`[^`\n]+`|<[^<>]+>"
    r"|(?<![\w*~])(?P<mark>[*~])(?![\s*~])(?P<words>[^*~`\n]+)(?<!\s)(?P=mark)(?![\w*~])"
)


def as_markdown(text: str) -> str:
    """Double the marks of bold and struck words. Slack's other marks are Markdown's too."""
    return _EMPHASIS.sub(lambda m: f"{m['mark']}{m[0]}{m['mark']}" if m["mark"] else m[0], text)


def without_mention(text: str, user: str) -> tuple[str, bool]:
    """Remove the first mention of a user, and say whether there was one."""
    mention = rf"<@{re.escape(user)}(?:\|[^<>]*)?>"
    text, count = re.subn(rf"^\s*{mention}[,:]?| ?{mention}", "", text, count=1)
    return text.strip(), bool(count)


async def plain_text(text: str, directory: Names) -> str:
    """Write mentions as names, links as addresses, and entities as their characters."""
    targets = dict.fromkeys(target for target, _ in TOKEN.findall(text) if target[0] in "@#")
    wanted = list(targets)[:MAX_LOOKUPS]
    found = await asyncio.gather(*(_name(target, directory) for target in wanted))
    names = dict(zip(wanted, map(escape, found), strict=True))
    return unescape(
        TOKEN.sub(lambda token: _words(token[1], names.get(token[1]) or token[2]), text)
    )


async def _name(target: str, directory: Names) -> str:
    if target.startswith("@"):
        return (await directory.person(target[1:])).name
    # The bot may know a private channel's name when the message's readers do not. Its id,
    # which the message holds anyway, lets the model ask to read it.
    channel = await directory.channel_label(target[1:])
    return f"private-channel-{target[1:]}" if channel.get("is_private") else channel.get("name", "")


def _words(target: str, label: str | None) -> str:
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":  # @here, a user group or a date
        return label or "@" + target[1:].partition("^")[0]
    if not label:
        return target
    return label if target.endswith((f":{label}", f"//{label}")) else f"{label} ({target})"
