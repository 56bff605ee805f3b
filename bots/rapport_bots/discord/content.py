"""All that a Discord message shows, as Markdown: its text, embeds, components and poll.

Mentions and times stay in Discord's form, such as `<@1>`, for `MessageParser` to spell out.
"""

from rapport_bots.discord.rest import Json
from rapport_bots.markdown.writer import field, lines, link, styled


def own_text(message: Json) -> str:
    """Write what a message's author put in it. Only an app can send components."""
    components = map(_component, message.get("components") or ())
    return lines([message.get("content"), *components, _poll(message.get("poll"))])


def embeds_text(message: Json) -> str:
    """Write a message's embeds: an app's cards, or the previews of links."""
    return "\n\n".join(filter(None, map(_embed, message.get("embeds") or ())))


def stickers_text(message: Json) -> str:
    return lines(f"[sticker: {each['name']}]" for each in message.get("sticker_items") or ())


def _embed(embed: Json) -> str:
    title = embed.get("title")
    return lines(
        [
            (embed.get("author") or {}).get("name"),
            title and link(styled(title, "**"), embed.get("url")),
            embed.get("description"),
            *(field(each.get("name"), each.get("value")) for each in embed.get("fields") or ()),
            "[an image]" if embed.get("image") else None,
            (embed.get("footer") or {}).get("text"),
            embed.get("timestamp"),
        ]
    )


def _component(component: Json) -> str:
    """Go by a component's fields and not its type, which also serves those that come later."""
    label, options = component.get("label"), component.get("options") or ()
    media = (each.get("description") for each in (component, *(component.get("items") or ())))
    inner = [*(component.get("components") or ()), component.get("accessory")]
    return lines(
        [
            component.get("content"),
            label and f"[button: {link(label, component.get('url'))}]",
            f"[menu: {', '.join(each['label'] for each in options)}]" if options else None,
            *(f"[image: {description}]" for description in media if description),
            *map(_component, filter(None, inner)),
        ]
    )


def _poll(poll: Json | None) -> str:
    if not poll:
        return ""
    answers = (each["poll_media"].get("text") for each in poll.get("answers", ()))
    return lines([field("Poll", poll["question"].get("text")), *(f"- {a}" for a in answers if a)])
