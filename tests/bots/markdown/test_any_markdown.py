"""What holds for any input, on both platforms: parts fit, no text is lost, nobody is pinged."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rapport_bots.discord.markdown import discord_literal
from tests.bots.markdown.readers import (
    DISCORD_PING,
    check_discord,
    check_slack,
    check_slack_blocks,
    check_slack_plain,
    shown,
)

SPEC = Path(__file__).parents[4] / "shared/data/commonmark/commonmark.json"

FRAGMENTS = [
    *("\n", "\n\n", "\r", " ", "    ", "\t", "> ", "- ", "1. ", "# ", "---", "===", "\\", "|"),
    *("*", "**", "_", "~~", "`", "``", "```", "~~~", "[", "]", "](", ")", "![", "]: ", "\n|-|-|\n"),
    *("<", ">", "!", "@", "&lt;", "&#64;", "channel", "here", "everyone", "U1", "<@", "&1"),
    *("<!channel>", "@everyone", "https://a.b/c", "](https://a.b)", "word", "漢字", "😀", "\0"),
]
fragments = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)
long_runs = st.builds(
    lambda run, size: run * (size // len(run)),
    st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=4).map("".join),
    st.sampled_from([2_100, 13_000]),
)
seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

AWKWARD = {
    "long info string": "```" + "i" * 1_900 + "\n" + "code\n" * 3_000 + "```",
    "endless info string": "```" + "i" * 13_000 + "\ncode\n```",
    "addresses as info": "~~~" + "https://a.b/c*" * 200,
    "endless fence": "`" * 13_000 + "\ncode\n" + "`" * 13_000,
    "one line of code": "```\n" + "x" * 13_000 + "\n```",
    "cjk": "漢" * 13_000,
    "astral": "𠮷" * 13_000,
    "accents": "e" + "\u0301" * 13_000,
    "spaces": "[a" + " " * 13_000 + "](https://a.b)" + "\n" * 13_000 + "z",
    "deep quotes": "> " * 3_000 + "deep",
    "deep lists": "".join(f"{'  ' * depth}- item\n" for depth in range(120)),
    "deep emphasis": "*a _b " * 1_200 + "c" + " d_ e*" * 1_200,
    "deep images": "![a" * 60 + "](https://a.b)" * 60,
    "long address": f"[a](https://a.b/{'c' * 13_000}) https://a.b/{'d' * 13_000}",
    "long cell": f"| a | b |\n|-|-|\n| {'c' * 13_000} | d |",
    "wide table": "|head" * 1_500 + "\n" + "|-" * 1_500 + "\n" + ("|cell" * 1_500 + "\n") * 2,
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_input_is_drawn_in_full(name):
    markdown = AWKWARD[name]
    check_slack(markdown)
    check_slack_plain(markdown)
    check_discord(markdown, words=markdown)


def test_unsendable_characters_are_replaced():
    assert check_slack("a\0b\ud800") == check_discord("a\0b\ud800") == ["a\ufffdb\ufffd"]


@pytest.fixture
def examples():
    if not SPEC.exists():
        pytest.skip("the CommonMark examples are not here")
    return [example["markdown"] for example in json.loads(SPEC.read_text(encoding="utf-8"))]


def test_the_commonmark_examples_are_drawn_as_one_long_answer(examples):
    answer = "\n".join(each for each in examples if "```" not in each and "~~~" not in each)
    assert len(check_slack_blocks(answer)) > 1
    assert len(check_discord(answer)) > 1


def test_every_commonmark_example_is_drawn(examples):
    for markdown in examples:
        check_discord(markdown)
        drawn = "".join(check_slack(markdown))
        if not any(defused in markdown for defused in ("<", "![", "[]")):
            assert shown(drawn).split() == shown(markdown).split()


@settings(seeded, max_examples=400)
@given(fragments)
def test_any_short_text_is_safe_and_whole(markdown):
    check_slack(markdown)
    check_slack_plain(markdown)
    check_discord(markdown)
    assert not DISCORD_PING.search(discord_literal(markdown))


@settings(seeded, max_examples=20)
@given(fragments, long_runs, fragments)
def test_any_long_text_fits_and_is_safe_and_whole(before, run, after):
    check_slack(before + run + after)
    check_discord(before + run + after)


BLOCKS = [
    "# h",
    "text",
    "- a\n- b",
    "* a",
    "1. a\n   - b",
    "> q",
    "```\nc\n```",
    "---",
    "|a|\n|-|\n|b|",
]


@settings(seeded, max_examples=30)
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=5), st.sampled_from(["\n", "\n\n"]))
def test_any_run_of_blocks_fits_slacks_count(blocks, separator):
    check_slack_blocks(separator.join(blocks * 60))
