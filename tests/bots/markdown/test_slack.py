import re
from itertools import pairwise

import pytest

from rapport_bots.slack.markdown import slack_parts
from tests.bots.markdown.readers import (
    ZWSP,
    check_slack,
    check_slack_blocks,
    code_in,
    growing,
    shown,
    tokens,
)

ANSWER = """\
# Plan

Use **bold _and_ more**, `List<int>` or [the docs](https://example.com/a?b=1&c=2) if a < b & c.
Steps:
1. First
   - nested `a && b`
1. Second

   ```rust
   let v: Vec<u8> = vec![1]; // <!DOCTYPE html> &amp; @decorator
   ```

| Name | Size |
|:-----|-----:|
| 東京 | `<b>` |

> Quoted
> > twice

---
Mail ana@example.com, or see https://example.com/@ana/__init__.py!"""


def test_an_ordinary_answer_is_sent_as_written():
    assert slack_parts(ANSWER) == [ANSWER.replace("a < b", "a &lt; b")]


@pytest.mark.parametrize("blank", ["", " \n\t\n", ZWSP])
def test_nothing_draws_no_message(blank):
    assert slack_parts(blank) == []


@pytest.mark.parametrize(
    "frame",
    [
        "{}",
        "\\{}",
        "`{}`",
        "`{}",
        "```\n{}\n```",
        "```{}",
        "    {}",
        "[{}](https://a.b)",
        "[a]({})",
    ],
)
@pytest.mark.parametrize("ping", ["<!channel>", "<!here|here>", "<!subteam^S1>", "<@U123>"])
def test_a_mention_is_shown_and_pings_nobody(frame, ping):
    (part,) = check_slack(frame.format(ping))
    assert ping[1:] in part.replace(ZWSP, "")


@pytest.mark.parametrize(
    "disguised",
    [
        "&lt;!here&gt;",
        "`&lt;!here&gt;",
        "&#60;&#33;here>",
        "<\\!here>",
        "[a](!here)",
        "[a](&#64;U1)",
        "[a]\n\n[a]: @U",
    ],
)
def test_a_disguised_mention_pings_nobody(disguised):
    assert ZWSP in check_slack(disguised)[0]


def test_bare_mentions_are_broken():
    assert not re.search(r"@\w", slack_parts("@here, _@channel_ @oncall `@everyone`")[0])


@pytest.mark.parametrize(
    "image", ["![a](https://a.b/c.png)", "![](https://a.b/c.png)", "`![a](https://a.b/c.png)"]
)
def test_an_image_is_not_loaded_and_its_address_stays(image):
    assert "https://a.b/c.png" in check_slack(image)[0]


@pytest.mark.parametrize("link", ["<https://a.b/c>", "[a](<https://a.b/c>)"])
def test_a_link_in_angle_brackets_stays_a_link(link):
    assert slack_parts(link) == [link]


def test_a_half_written_link_in_angle_brackets_is_only_appended_to():
    assert slack_parts("See <https://a.b/") == ["See <https://a.b/"]


def test_surplus_cells_are_shown():
    assert "two | three" in shown(slack_parts("| a | b |\n|-|-|\n| one | two | three |")[0])


def test_long_code_is_closed_and_reopened():
    code = "".join(f"    print({n} < 5)\n\n" for n in range(1_500)) + "end\n"
    parts = check_slack(f"```python\n{code}```")
    assert len(parts) == 3
    assert all(part.startswith("```python\n") and part.endswith("\n```") for part in parts)
    assert "".join(code_in(parts)) == code


def test_code_in_a_quoted_list_is_reopened_there():
    code = "".join(f"a<{n}\n" for n in range(1_500))
    fenced = f"~~~~\n{code}~~~~".replace("\n", "\n>      ")
    parts = check_slack(f"> 7. - {fenced}")
    assert parts[1].startswith("> 7. - ~~~~\n")
    assert "".join(code_in(parts)) == code


def test_a_long_table_repeats_its_header():
    header = "| n | square |\n|---|---:|\n"
    parts = check_slack_blocks(header + "".join(f"| {n} | {n * n} |\n" for n in range(2_000)))
    assert len(parts) > 2
    assert all(part.startswith(header) for part in parts)
    assert sum(token.type == "tr_open" for token in tokens("\n\n".join(parts))) == 2_000 + len(
        parts
    )


def test_a_table_of_long_rows_is_cut_by_its_characters():
    assert len(check_slack_blocks("| a |\n|-|\n" + f"| {'b' * 500} |\n" * 21)) == 2


def test_many_headings_are_cut_between_sections_and_only_appended_to():
    answer = "\n\n".join(f"## Step {n}\n\nDo it." for n in range(30))
    first, second = check_slack_blocks(answer)
    assert f"{first}\n\n{second}" == answer and second.startswith("## Step")
    assert_only_appends([slack_parts(prefix) for prefix in growing(answer, step=7)])


def test_a_long_list_goes_on_counting():
    first, second = check_slack("1. an item of some length\n" * 600)
    assert second.startswith(f"{len(first.splitlines()) + 1}. an item")


@pytest.mark.parametrize(
    ("frame", "kind"),
    [
        ("**{}**", "strong_open"),
        ("~~{}~~", "s_open"),
        ("`{}`", "code_inline"),
        ("[{}](https://a.b)", "link_open"),
        ("> {}", "blockquote_open"),
    ],
)
def test_a_mark_is_reopened_after_a_cut(frame, kind):
    parts = check_slack(frame.format("word " * 3_000 + "end"))
    assert [kind in {token.type for token in tokens(part)} for part in parts] == [True, True]


def test_escaping_counts_towards_the_limit():
    assert "".join(map(shown, check_slack("<" * 5_000))).replace("\n", "") == "<" * 5_000


def assert_only_appends(drawings):
    for before, after in pairwise(drawings):
        assert len(before) <= len(after)
        if before:
            assert before[:-1] == after[: len(before) - 1]
            assert after[len(before) - 1].startswith(before[-1])


@pytest.mark.parametrize(
    "answer", [ANSWER, "Hi <!channel> `<@U1>` @here ![a](https://a.b)\n```\n<!channel>\n```"]
)
def test_a_stream_only_ever_appends(answer):
    assert_only_appends([check_slack(prefix) for prefix in growing(answer)])


@pytest.mark.parametrize(
    "answer",
    [f"{ANSWER}\n\n" * 34, "```\n" + "x = 1\n" * 2_100, "word " * 2_500, "漢" * 12_500],
    ids=["answer", "code", "words", "cjk"],
)
def test_a_stream_only_appends_across_a_cut(answer):
    drawings = [slack_parts(answer[:end]) for end in range(10_000, len(answer), 197)]
    assert len(drawings[-1]) > len(drawings[0])
    assert_only_appends(drawings)
