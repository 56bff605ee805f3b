"""Draw cards with Discord's layout components, which let each item have its own buttons."""

from collections.abc import Iterator, Sequence
from itertools import count

from discord import ButtonStyle, ComponentType, MessageFlags

from rapport_bots.discord.markdown import discord_literal
from rapport_bots.discord.rest import NO_PINGS, Json
from rapport_bots.platform.cards import Button, Card

MAX_TEXT = 4000  # over one message
MAX_COMPONENTS = 40


def draw(card: Card) -> list[Json]:
    """Return the bodies of the messages that show a card: one, unless its text is long."""
    pages: list[list[Json]] = [[]]
    for block in _blocks(card):
        if not _fits(pages[-1] + block):
            pages.append([])
        pages[-1] += block
    flags = MessageFlags.components_v2.flag
    return [{"components": page or [_text("…")], "flags": flags, **NO_PINGS} for page in pages]


def action_of(custom_id: str) -> str:
    """Return the `Button.action` that a pressed button's id holds."""
    return custom_id.partition("|")[2]


def clip(text: str, limit: int) -> str:
    """Cut text to a limit of Discord's, where an emoji may count twice."""
    if _length(text) <= limit:
        return text
    return text.encode("utf-16-le", "replace")[: 2 * limit - 2].decode("utf-16-le", "ignore") + "…"


def _blocks(card: Card) -> Iterator[list[Json]]:
    """Yield runs of components that must stay in one message."""
    numbers = count()
    yield from _block(_literal(card.text), (), numbers)
    for item in card.items:
        source = f"[source](<{item.link}>)" if item.link else ""
        heading = [f"### {each}" for each in _literal(item.heading)]
        pieces = heading + _literal(item.text) + _small_print(item.detail, source)
        yield from _block(pieces, item.buttons, numbers)
    yield from _block(_small_print(card.footer), card.buttons, numbers)


def _block(
    pieces: list[str], buttons: Sequence[Button], numbers: Iterator[int]
) -> Iterator[list[Json]]:
    joined = "\n".join(pieces)
    texts = [_text(each) for each in ([joined] if 0 < _length(joined) <= MAX_TEXT else pieces)]
    yield from ([text] for text in texts[:-1])
    row = [_button(button, next(numbers)) for button in buttons]
    yield texts[-1:] + (
        [{"type": ComponentType.action_row.value, "components": row}] if row else []
    )


def _literal(text: str, room: int = MAX_TEXT) -> list[str]:
    """Draw text literally, in pieces that fit once they are escaped."""
    drawn = discord_literal(text)
    if _length(drawn) <= room:
        return [drawn] if drawn.strip() else []
    half = len(text) // 2
    cut = text.rfind("\n", half // 2, half) + 1 or text.rfind(" ", half // 2, half) + 1 or half
    return _literal(text[:cut], room) + _literal(text[cut:], room)


def _small_print(text: str, link: str = "") -> list[str]:
    lines = [piece for line in text.splitlines() for piece in _literal(line, MAX_TEXT // 2)]
    if link:
        lines[-1:] = [" · ".join([*lines[-1:], link])]
    return [f"-# {line}" for line in lines]


def _text(content: str) -> Json:
    return {"type": ComponentType.text_display.value, "content": content}


def _button(button: Button, number: int) -> Json:
    # The id holds the whole action, so no process has to remember the button. Discord refuses
    # two equal ids in one message, hence the number.
    return {
        "type": ComponentType.button.value,
        "style": (ButtonStyle.danger if button.danger else ButtonStyle.secondary).value,
        "label": clip(button.label, 80),
        "custom_id": f"{number}|{button.action}",
    }


def _fits(components: list[Json]) -> bool:
    total = sum(1 + len(each.get("components", ())) for each in components)
    text = sum(_length(each.get("content", "")) for each in components)
    return total <= MAX_COMPONENTS and text <= MAX_TEXT


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
