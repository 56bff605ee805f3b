import re
from itertools import pairwise

import pytest

from rapport_bots.discord.markdown import discord_literal, discord_parts
from tests.bots.markdown.readers import ZWSP, check_discord, code_in, growing


@pytest.mark.parametrize(
    ("markdown", "drawn"),
    [
        ("__bold__ _it_ ~~gone~~", "**bold** *it* ~~gone~~"),
        ("a_b 2 * 3 ||x|| &amp; <b>", r"a\_b 2 \* 3 \|\|x\|\| & \<b>"),
        ("##### Small\ntext", "### Small\ntext"),
        ("\\# one\n\\- two\n3\\. three", "\\# one\n\\- two\n3\\. three"),
        ("3) a\n3) b\n   * c\n\n     d", "3. a\n4. b\n   - c\n\n     d"),
        ("42.", "42. "),
        ("> a\n>\n> b\n> > c", "> a\n> \n> b\n> │ c"),
        ("***", "─" * 20),
        ("`` a`b `` and `<T>`", "`` a`b `` and `<T>`"),
        ("1. Run:\n   ~~~sh\n   ls *\n   ~~~", "1. Run:\n```sh\nls *\n```"),
        ("    indented", "```\nindented\n```"),
        ("```py\nunfinished", "```py\nunfinished\n```"),
        ("````md\n```\n````", f"```md\n``{ZWSP}`\n```"),
        ('[docs](https://a.b/c "Guide")', "[docs](<https://a.b/c>) (Guide)"),
        ("![chart](https://a.b/c.png)", "[chart](<https://a.b/c.png>)"),
        ("See https://a.b/__init__.py.", "See <https://a.b/__init__.py>."),
        ("(https://a.b/C_(d)) <https://e.f>", "(<https://a.b/C_(d)>) <https://e.f>"),
        ("[https://a.b](https://c.d)", "<https://a.b> (<https://c.d>)"),
        ("[notes](docs/notes.md)", "notes (docs/notes.md)"),
        ("[1]: https://a.b", r"\[1\]: <https://a.b>"),
    ],
)
def test_markdown_is_drawn_in_discords_dialect(markdown, drawn):
    assert check_discord(markdown) == [drawn]


@pytest.mark.parametrize("blank", ["", " \n", "&nbsp;", "#"])
def test_nothing_draws_no_message(blank):
    assert discord_parts(blank) == []


@pytest.mark.parametrize(
    "frame",
    ["{}", "`{}`", "```\n{}", "``` {}", "[{}](https://a.b)", "https://a.b/{}", "|{}|\n|-|"],
)
@pytest.mark.parametrize("ping", ["@everyone", "@here", "<@123>", "<@!123>", "<@&123>"])
def test_a_mention_pings_nobody(frame, ping):
    assert check_discord(frame.format(ping), words=ping)


@pytest.mark.parametrize(
    "disguised",
    ["&#64;everyone", "\\@here", "@[]()here", "|@**here**|\n|-|", "[a](https://b/@here)"],
)
def test_a_disguised_mention_pings_nobody(disguised):
    assert check_discord(disguised)


def test_a_table_is_aligned_by_the_width_of_its_characters():
    table = "| City | n |\n|-|-:|\n| 東京都 | 1 |\n| **Zoe\u0308** | 200 | surplus |"
    assert code_in(check_discord(table))[0].splitlines() == [
        "City   |             n",
        "-------+--------------",
        "東京都 |             1",
        "Zoe\u0308    | 200 | surplus",
    ]


def test_a_long_table_repeats_its_header():
    parts = check_discord("Intro\n\n| n | m |\n|-|-|\n" + "".join(f"|{n}|x|\n" for n in range(900)))
    tables = [code.splitlines() for code in code_in(parts)]
    assert len(tables) > 2
    assert all(table[0].split() == ["n", "|", "m"] for table in tables)
    assert [int(row.split()[0]) for table in tables for row in table[2:]] == list(range(900))


def test_long_code_is_closed_and_reopened():
    code = "".join(f"    print({n} * 2)\n" for n in range(320))
    parts = check_discord(f"```python\n{code}```")
    assert len(parts) == 4
    assert all(part.startswith("```python\n") for part in parts)
    assert "".join(code_in(parts)) == code


def test_code_that_fits_one_message_is_not_cut():
    code = "```\n" + "line\n" * 390 + "```"
    assert discord_parts(f"{'word ' * 20}end\n\n{code}")[1] == code


def test_a_long_list_goes_on_counting():
    first, second = check_discord("1. an item of some length\n" * 100)
    assert second.startswith(f"{len(first.splitlines()) + 1}. an item")


@pytest.mark.parametrize("frame", ["**{}**", "`{}`", "> {}"])
def test_a_mark_is_reopened_after_a_cut(frame):
    opener, closer = frame.split("{}")
    parts = check_discord(frame.format("word " * 500 + "end"))
    assert [part.startswith(opener) and part.endswith(closer) for part in parts] == [True, True]


def test_a_cut_falls_between_paragraphs_and_leaves_no_heading_behind():
    paragraph = "word " * 299 + "end"
    parts = discord_parts(f"{paragraph}\n\n## Next\n\n{paragraph}")
    assert parts == [paragraph, f"## Next\n\n{paragraph}"]


def test_a_cut_falls_after_a_chinese_sentence():
    assert all(part.endswith("。") for part in check_discord("我对花生过敏了。" * 700))


def test_a_cut_never_falls_inside_an_emoji():
    family = "👨\u200d👩\u200d👧"
    assert all(not part.replace(family, "") for part in check_discord(family * 700))


def test_earlier_messages_stay_as_the_answer_grows():
    rows = "".join(f"| {n} | {'x' * (n // 4)} |\n" for n in range(90))
    answer = "Some **words**. " * 150 + f"\n\n| a | b |\n|-|-|\n{rows}\n```\n" + "x = 1\n" * 500
    drawings = [discord_parts(prefix) for prefix in growing(answer, 97)]
    assert len(drawings[-1]) > 3
    for before, after in pairwise(drawings):
        assert after[: len(before) - 1] == before[:-1]


def test_a_persons_words_are_drawn_as_typed():
    typed = "# *a* `b` ||c|| \\ [d](e) <@1> @here\n> f\n-# g\n1. https://a.b/c_d discord.gg/x"
    drawn = discord_literal(typed)
    assert drawn == (
        rf"\# \*a\* \`b\` \|\|c\|\| \\ \[d\](e) \<{ZWSP}@1> @{ZWSP}here"
        f"\n\\> f\n\\-# g\n1\\. <https://a.b/c_d> discord{ZWSP}.gg/x"
    )
    assert re.sub(r"\\(.)|<(http.*?)>", r"\1\2", drawn).replace(ZWSP, "") == typed
