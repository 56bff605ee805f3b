"""Block Kit as Slack checks and draws it, and what in a text would notify people."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from tests.fakes.slack.workspace import SlackError

PING = re.compile(r"<(?:!(?:here|channel|everyone|subteam\^\w+)|@[UW]\w+)(?:\|[^>]*)?>")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def require(condition):
    if not condition:
        raise SlackError("invalid_blocks")


def text_objects(blocks):
    for block in blocks:
        if block["type"] in ("section", "header"):
            yield block["text"]
        elif block["type"] == "context":
            yield from block["elements"]


def check_footer(blocks):
    """Check the blocks under a message's Markdown."""
    for block in blocks:
        if block["type"] != "context_actions":
            check_blocks([block], 1)
            continue
        require(0 < len(block["elements"]) <= 5)
        for element in block["elements"]:
            require(element["type"] == "feedback_buttons" and len(element["action_id"]) <= 255)
            for button in (element["positive_button"], element["negative_button"]):
                require(button["text"]["type"] == "plain_text")
                require(0 < len(button["text"]["text"]) <= 75 and 0 < len(button["value"]) <= 2000)


def check_blocks(blocks, most):
    require(0 < len(blocks) <= most)
    for block in blocks:
        require(block["type"] in ("section", "context", "actions", "divider", "header"))
        if block["type"] == "header":
            require(block["text"]["type"] == "plain_text" and len(block["text"]["text"]) <= 150)
        if block["type"] == "context":
            require(0 < len(block["elements"]) <= 10)
        if block["type"] == "actions":
            buttons = block["elements"]
            require(0 < len(buttons) <= 25)
            require(len({button["action_id"] for button in buttons}) == len(buttons))
            for button in buttons:
                require(button["text"]["type"] == "plain_text")
                require(0 < len(button["text"]["text"]) <= 75)
                require(len(button["action_id"]) <= 255 and 0 < len(button["value"]) <= 2000)
    for text in text_objects(blocks):
        require(0 < len(text["text"]) <= 3000)


@dataclass(eq=False)
class Shown:
    """What one person alone sees: ephemeral messages, or their Home tab (no channel)."""

    user: str
    channel: str | None
    thread: str | None = None
    blocks: list = field(default_factory=list)

    @property
    def text(self):
        return "\n".join(unescape(text["text"]) for text in text_objects(self.blocks))

    @property
    def elements(self):
        rows = (block for block in self.blocks if block["type"] == "actions")
        return [button for row in rows for button in row["elements"]]

    @property
    def buttons(self):
        return [unescape(button["text"]["text"]) for button in self.elements]


def check_markdown(markdown, other_blocks=0):
    """Slack makes a block of each heading, table, list, code block and paragraph."""
    tokens = _MARKDOWN.parse(markdown)
    if sum(token.level == 0 and token.nesting >= 0 for token in tokens) + other_blocks > 50:
        raise SlackError("msg_blocks_too_many")
    table = None
    for token in tokens:
        if token.type == "table_open":
            table = []
        elif token.type == "tr_open":
            table.append([])
        elif token.type == "inline" and table:
            table[-1].append(token.content)
        elif token.type == "table_close":
            require(len(table) <= 100 and len(table[0]) <= 20)
            require(sum(len(cell) for row in table for cell in row) <= 10_000)
            table = None
