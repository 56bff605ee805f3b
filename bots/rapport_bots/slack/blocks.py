"""Cards in Block Kit. Their words go in `plain_text`, where nothing formats, links or pings."""

from collections.abc import Iterator, Sequence

from rapport_bots.platform.cards import Button, Card
from rapport_bots.platform.footer import Footer
from rapport_bots.slack.api import NO_UNFURLS, Json
from rapport_bots.slack.mrkdwn import escape

TEXT_LIMIT = 3000
LABEL_LIMIT = 75
MESSAGE_BLOCKS = 50
MESSAGE_CHARACTERS = 12_000
HOME_BLOCKS = 100


def card_messages(card: Card, thread: str = "") -> list[Json]:
    """Draw a card as the arguments of one message, or of more if it is long."""
    pages: list[list[Json]] = [[]]
    used = 0
    for block, size in _blocks(card, thread):
        if len(pages[-1]) == MESSAGE_BLOCKS or used + size > MESSAGE_CHARACTERS:
            pages.append([])
            used = 0
        pages[-1].append(block)
        used += size
    # Notifications and screen readers use `text`.
    summary = {"text": escape(card.text[:150]) or "Rapport", "mrkdwn": False, "parse": "none"}
    return [{"blocks": blocks} | summary | NO_UNFURLS for blocks in pages]


def home_view(card: Card) -> Json:
    """Draw a card as the Home tab, up to the number of blocks that Slack allows there."""
    return {"type": "home", "blocks": [block for block, _ in _blocks(card, "")][:HOME_BLOCKS]}


def footer_blocks(footer: Footer, thread: str) -> list[Json]:
    """Draw an answer's footer, in at most two blocks."""
    stop = [Button("Stop", footer.stop)] if footer.stop else []
    status = _small_print(footer.status and f"{footer.status}…")
    blocks = [block for block, _ in (*status, *_buttons(stop, thread))]
    if footer.up:
        thumbs = {
            "type": "feedback_buttons",
            "action_id": f"thumbs@{thread}",
            "positive_button": {"text": _literal("Good answer"), "value": footer.up},
            "negative_button": {"text": _literal("Bad answer"), "value": footer.down},
        }
        blocks.append({"type": "context_actions", "elements": [thumbs]})
    return blocks


def thread_of(button: Json) -> str:
    """Read which thread a pressed button was shown in. An ephemeral message may not say."""
    return str(button["action_id"]).partition("@")[2]


def _blocks(card: Card, thread: str) -> Iterator[tuple[Json, int]]:
    """Yield each block, with the length of its text."""
    yield from _sections(card.text)
    for item in card.items:
        if item.heading:
            yield {"type": "header", "text": _literal(item.heading)}, len(item.heading)
        yield from _sections(item.text)
        yield from _small_print(item.detail)
        if item.link:
            link = {"type": "mrkdwn", "text": f"<{escape(item.link)}|Source>", "verbatim": True}
            yield {"type": "context", "elements": [link]}, len(item.link)
        yield from _buttons(item.buttons, thread)
    yield from _small_print(card.footer)
    yield from _buttons(card.buttons, thread)


def _sections(text: str) -> Iterator[tuple[Json, int]]:
    for piece in _pieces(text, TEXT_LIMIT):
        yield {"type": "section", "text": _literal(piece)}, len(piece)


def _small_print(text: str) -> Iterator[tuple[Json, int]]:
    for piece in _pieces(text, TEXT_LIMIT):
        yield {"type": "context", "elements": [_literal(piece)]}, len(piece)


def _buttons(buttons: Sequence[Button], thread: str) -> Iterator[tuple[Json, int]]:
    elements = [
        {
            "type": "button",
            "text": _literal(next(_pieces(button.label, LABEL_LIMIT))),
            "action_id": f"{position}@{thread}",
            "value": button.action,
        }
        | ({"style": "danger"} if button.danger else {})
        for position, button in enumerate(buttons)
    ]
    if elements:
        yield {"type": "actions", "elements": elements}, sum(len(b.label) for b in buttons)


def _literal(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _pieces(text: str, limit: int) -> Iterator[str]:
    """Escape text and cut it to fit: at a line's end if there is one, and never in an entity."""
    rest = escape(text)
    while len(rest) > limit:
        entity = rest.rfind("&", limit - len("&amp"), limit)
        end = rest.rfind("\n", limit // 2, limit) + 1 or (entity if entity > 0 else limit)
        yield rest[:end]
        rest = rest[end:]
    if rest.strip():
        yield rest
