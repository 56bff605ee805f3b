import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rapport_graph.excerpts import Passage, excerpt, share_out
from rapport_graph.quotes import enclosed
from rapport_memory.text import close_fence, count_tokens

texts = st.builds(str.__mul__, st.text('ab 字"\n', max_size=40), st.integers(1, 200))


@given(st.lists(texts, min_size=1, max_size=4), st.integers(200, 3000))
def test_passages_fit_and_are_whole_or_say_what_is_missing(written, tokens):
    passages = [Passage(text, enclosed) for text in written if '"' * 9 not in text]
    fitted = share_out(passages, tokens)
    assert sum(count_tokens(each.text) for each in fitted) <= tokens
    for passage, each in zip(passages, fitted, strict=True):
        assert each.left_out in each.text
        assert bool(each.left_out) == (each.text != enclosed(passage.text))
    if sum(passage.tokens for passage in passages) <= tokens:
        assert not any(each.left_out for each in fitted)


def test_the_note_names_exactly_the_missing_lines():
    cut = excerpt(Passage("\n".join(f"line {number}" for number in range(1, 301))), 400)
    first, last = map(int, re.fullmatch(r"lines (\d+) to (\d+) of 300", cut.left_out).groups())
    shown = [int(number) for number in re.findall(r"^line (\d+)$", cut.text, re.MULTILINE)]
    assert shown == [*range(1, first), *range(last + 1, 301)]


@pytest.mark.parametrize(
    ("markdown", "added"),
    [("a\n```py\nb", "\n```"), ("```\na\n```\nb", ""), ("````\n```\na", "\n````"), ("a ``` b", "")],
)
def test_an_open_code_block_is_closed(markdown, added):
    assert close_fence(markdown) == markdown + added
