"""Messages of each platform, read as Markdown."""

import pytest

from rapport_bots.discord import content as discord
from rapport_bots.slack import content as slack


def text(words, **style):
    return {"type": "text", "text": words, "style": style}


def part(kind, *elements, **fields):
    return {"type": f"rich_text_{kind}", "elements": list(elements), **fields}


def test_slacks_rich_text_keeps_its_shape():
    elements = [
        part("section", text("a < b ", bold=True), text("no", strike=True, code=True), text("\n")),
        part("list", part("section", {"type": "user", "user_id": "U1"}), style="ordered", offset=2),
        part("list", part("section", {"type": "emoji", "name": "x"}), style="bullet", indent=1),
        part("quote", text("I quit\nnow")),
        part("preformatted", text("2 *3* 4"), {"type": "link", "url": "https://a.example/?a|b"}),
    ]
    message = {"text": "For phones", "blocks": [{"type": "rich_text", "elements": elements}]}
    assert slack.own_text(message).splitlines() == [
        "**a &lt; b** ~~`no`~~",
        "3. <@U1>",
        "    - :x:",
        "> I quit",
        "> now",
        "```",
        "2 *3* 4<https://a.example/?a%7Cb>",
        "```",
    ]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("*bold* and ~gone~", "**bold** and ~~gone~~"),
        ("2*3*4, a * b * c, **kept**, ~/x ~/y", None),
        ("`*x*` ```\n*y*\n``` <https://a.example/*z*>", None),
    ],
)
def test_mrkdwn_becomes_markdown(written, read):
    assert slack.own_text({"text": written}) == (read or written)


def test_a_table_keeps_its_columns_whatever_its_cells_hold():
    link = {"type": "link", "url": "https://a.example", "text": "docs"}
    rows = [
        [{"type": "raw_text", "text": "a|b"}, {"type": "raw_text", "text": "two\nlines"}],
        [None, {"type": "raw_number", "value": 0}],
        [{"type": "rich_text", "elements": [part("section", link)]}],
    ]
    assert slack.own_text({"blocks": [{"type": "table", "rows": rows}]}).splitlines() == [
        r"| a\|b | two<br>lines |",
        "| --- | --- |",
        "|  | 0 |",
        "| <https://a.example|docs> |  |",
    ]


def test_a_preview_is_not_its_senders_text_even_if_it_has_a_table():
    table = {"type": "table", "rows": [[{"type": "raw_text", "text": "x"}]]}
    preview = {"from_url": "https://a.example", "blocks": [table]}
    assert slack.own_text({"text": "See", "attachments": [preview]}) == "See"


def test_a_block_of_an_unknown_kind_gives_its_words():
    block = {"type": "novelty", "block_id": "b", "title": {"type": "plain_text", "text": "Hi"}}
    assert slack.own_text({"blocks": [block, {"type": "divider"}]}) == "Hi"


def test_discords_components_and_polls_are_read():
    button = {"type": 2, "label": "Runbook", "url": "https://a.example"}
    section = {"type": 9, "components": [{"type": 10, "content": "Down"}], "accessory": button}
    poll = {"question": {"text": "Roll back?"}, "answers": [{"poll_media": {"text": "Yes"}}]}
    assert discord.own_text({"content": "", "components": [section], "poll": poll}) == (
        "Down\n[button: Runbook (https://a.example)]\n**Poll:** Roll back?\n- Yes"
    )
