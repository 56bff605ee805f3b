"""An answer's footer on Discord: a line of small print, and a row of buttons."""

from discord import ButtonStyle, ComponentType

from rapport_bots.discord.cards import clip
from rapport_bots.discord.markdown import discord_literal
from rapport_bots.discord.rest import Json
from rapport_bots.markdown.splitter import utf16_length
from rapport_bots.platform.footer import Footer

MAX_CONTENT = 2000


def with_footer(text: str, footer: Footer) -> Json:
    """Make a message's content and components. An edit would keep what it left out."""
    buttons = []
    if footer.status:
        content = f"{text}\n-# {discord_literal(footer.status)}…".lstrip("\n")
        if utf16_length(content) <= MAX_CONTENT:
            text = content
        else:
            buttons.append(_button("status", label=clip(f"{footer.status}…", 80), disabled=True))
    if footer.stop:
        buttons.append(_button(footer.stop, label="Stop"))
    if footer.up:  # with no label, they are no words of the answer to whoever quotes it
        buttons.append(_button(footer.up, emoji={"name": "👍"}))
        buttons.append(_button(footer.down, emoji={"name": "👎"}))
    row = {"type": ComponentType.action_row.value, "components": buttons}
    return {"content": text, "components": [row] if buttons else []}


def _button(action: str, **look: object) -> Json:
    kind = {"type": ComponentType.button.value, "style": ButtonStyle.secondary.value}
    return {**kind, "custom_id": action, **look}
