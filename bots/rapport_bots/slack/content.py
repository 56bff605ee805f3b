"""All that a Slack message shows, as Markdown: its text, blocks and attachments.

Mentions, links and entities stay in Slack's form, such as `<@U1>`, for `plain_text` to spell out.
"""

import re
from typing import Any

from rapport_bots.markdown.writer import block_quote, field, lines, link, styled, table
from rapport_bots.slack.api import Json
from rapport_bots.slack.mrkdwn import TOKEN, as_markdown, escape

TABLES = ("table", "data_table")
NO_PREVIEW = "[no preview available]"
STYLES = {"code": "`", "bold": "**", "italic": "_", "strike": "~~"}
# Where a block or an element keeps what it shows. These also serve kinds that Slack adds later.
SHOWN = (
    *("title", "subtitle", "label", "text", "body", "description", "details", "output", "fields"),
    *("elements", "element", "blocks", "child_blocks", "tasks", "status", "accessory", "actions"),
    *("initial_option", "initial_value", "options"),
)


def own_text(message: Json) -> str:
    """Write what its author typed or pasted. Slack sends a pasted table as an attachment."""
    blocks = message.get("blocks") or []
    # Where there are blocks, `text` is only for notifications.
    has_words = any(_shown(block) for block in blocks if block.get("type") not in TABLES)
    pasted = [each["blocks"] for each in message.get("attachments") or () if is_table(each)]
    parts = ["" if has_words else as_markdown(message.get("text") or ""), *map(_shown, blocks)]
    return "\n\n".join(filter(None, [lines(parts), *map(_shown, pasted)]))


def is_share(attachment: Json) -> bool:
    """Say whether an attachment is a forwarded or linked message."""
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def is_preview(attachment: Json) -> bool:
    return any(map(attachment.get, ("from_url", "original_url", "is_app_unfurl", "app_unfurl_url")))


def is_table(attachment: Json) -> bool:
    kinds = {block.get("type") for block in attachment.get("blocks") or ()}
    is_own = not (is_share(attachment) or is_preview(attachment))
    return is_own and bool(kinds) and kinds <= set(TABLES)


def attachment_text(attachment: Json) -> str:
    """Write an attachment: an alert's card, a link's preview or a shared message."""

    def part(name: str, of: Json = attachment) -> str:
        return as_markdown(str(of[name])) if of.get(name) is not None else ""

    shared = [each.get("message", each) for each in attachment.get("message_blocks") or ()]
    nested = [each for each in attachment.get("attachments") or () if not is_share(each)]
    is_card = not is_share(attachment)
    text = lines(
        [
            part("pretext"),
            part("author_name") * is_card,
            link(styled(part("title"), "**"), attachment.get("title_link")),
            _shown(shared) or part("text"),
            *(field(part("title", f), part("value", f)) for f in attachment.get("fields") or ()),
            _shown(attachment.get("blocks")),
            *map(attachment_text, nested),
            _shown(attachment.get("actions")),
            part("footer") * is_card,
        ]
    )
    return text or part("fallback").replace(NO_PREVIEW, "") * is_card


def _shown(node: Any) -> str:
    match node:
        case str():
            return node
        case list():
            return lines(map(_shown, node))
        case {"type": "mrkdwn", "text": str(text)}:
            return as_markdown(text)
        case {"type": "raw_number", "value": value} if "text" not in node:
            return str(value)
        case {"type": "raw_text", "text": str(text)}:
            return escape(text)
        case {"type": "header"}:
            return f"## {_shown(node.get('text'))}"
        case {"type": "image"}:
            return f"[image: {_shown(node.get('title')) or node.get('alt_text', '')}]"
        case {"type": "button"}:
            return f"[button: {link(_shown(node.get('text')), node.get('url'))}]"
        case {"type": kind, "rows": list(rows)} if kind in TABLES:
            cells = [[_cell(cell) for cell in row or ()] for row in rows]
            return lines([_shown(node.get("caption")), table(cells)])
        case {"type": "rich_text_section", "elements": list(spans)}:
            return "".join(map(_span, spans))
        case {"type": "rich_text_quote", "elements": list(spans)}:
            return block_quote("".join(map(_span, spans)))
        case {"type": "rich_text_preformatted", "elements": list(spans)}:
            return f"```{node.get('language', '')}\n{''.join(map(_words, spans))}\n```"
        case {"type": "rich_text_list"}:
            return _list(node)
        case dict():
            return lines(_shown(node.get(name)) for name in SHOWN)
    return ""


def _cell(cell: Json | None) -> str:
    """Escape the pipes that would end a cell. Those inside a link's markup are Slack's own."""
    return re.sub(rf"{TOKEN.pattern}|\|", lambda m: r"\|" if m[0] == "|" else m[0], _shown(cell))


def _list(node: Json) -> str:
    indent, is_ordered = "    " * node.get("indent", 0), node.get("style") == "ordered"
    items = enumerate(map(_shown, node.get("elements", ())), node.get("offset", 0) + 1)
    text = lines(f"{indent}{f'{number}.' if is_ordered else '-'} {item}" for number, item in items)
    return block_quote(text) if node.get("border") else text


def _span(span: Json) -> str:
    text, style = _words(span), span.get("style")
    if span.get("type") in ("text", "link") and isinstance(style, dict):
        for mark in (mark for name, mark in STYLES.items() if style.get(name)):
            text = styled(text, mark)
    return text


def _words(span: Json) -> str:
    match span:
        case {"type": "user", "user_id": user}:
            return f"<@{user}>"
        case {"type": "channel", "channel_id": channel}:
            return f"<#{channel}>"
        case {"type": "usergroup", "usergroup_id": group}:
            return f"<!subteam^{group}>"
        case {"type": "broadcast", "range": reach}:
            return f"@{reach}"
        case {"type": "emoji", "name": name}:
            return f":{name}:"
        case {"url": str(url)} if url and span.get("type") != "date":
            label = f"|{escape(span['text'])}" if span.get("text") else ""
            return f"<{escape(url).replace('|', '%7C')}{label}>"
    words = (span.get(name) for name in ("text", "fallback", "value", "timestamp"))
    return escape(str(next(filter(None, words), "")))
