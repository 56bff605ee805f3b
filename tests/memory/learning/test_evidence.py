"""Code loses no right proposal, and keeps none whose quote the author did not write."""

import unicodedata
from datetime import date

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rapport_memory.learning import worth_learning
from rapport_memory.learning.evidence import accept, accept_saved, distinct
from rapport_memory.learning.own_words import OwnWords
from rapport_memory.learning.statements import LABELS, Proposal
from rapport_memory.records import Slot

TOKEN = "sk-proj-" + "4fT9xQ2mZ7bL1cV8nR5kW3yH"
SCRIPTS = [  # letters, and what stands between words
    ("abcdeéñüßıİçếOPQ", " "),
    ("абвгдёйжЯЮ", " "),
    ("αβγσςάΩ", " "),
    ("ابتثجحخد", " "),
    ("אבגדהו", " "),
    ("कखगतदम", " "),
    ("가나다한글은", " "),
    ("我你住在东京猫", ""),
    ("あいがぱカタ東京", ""),
    ("กขคงจน", ""),
]
JOINTS = [". ", ", ", "? ", "。", "\n", ": ", " — ", ' "', " 🙂 ", "\n- ", " `x` ", "\n> z\n"]
COPIES = [
    str,
    lambda quote: f" {quote}.",
    lambda quote: quote.replace(" ", "  "),
    lambda quote: unicodedata.normalize("NFD", quote),
    str.casefold,
]
HIDING = ["> {}", "&gt; {}", ">>> z\n{}", "```\n{}\n```", "```{}```", "~~~\n{}\n~~~", "z `{}` z"]


@st.composite
def clauses(draw, most):
    """Clauses in one script, each ending in a number of its own."""
    letters, space = draw(st.sampled_from(SCRIPTS))
    words = st.lists(st.text(letters, min_size=1, max_size=6), min_size=1, max_size=5)
    drawn = draw(st.lists(words, min_size=2, max_size=most))
    return [space.join([*each, str(number)]) for number, each in enumerate(drawn, 100)]


@given(clauses(25), st.data())
def test_no_right_proposal_is_lost(said, data):
    message = "".join(clause + data.draw(st.sampled_from(JOINTS)) for clause in said)
    proposals = [
        Proposal(
            f"Fact {number}",
            data.draw(st.sampled_from(COPIES))(clause),
            data.draw(st.sampled_from(list(LABELS))),
            ends_on=data.draw(st.none() | st.dates()),
        )
        for number, clause in enumerate(said)
    ]
    own = OwnWords(message)
    kept = distinct(accept(own, each) for each in proposals)
    assert [each.text for each in kept] == [each.text for each in proposals]
    assert [each.quote for each in kept] == said


@given(clauses(6), st.sampled_from(HIDING), st.data())
def test_no_quote_that_the_author_did_not_write_is_kept(said, hiding, data):
    *written, foreign = said
    own = OwnWords(". ".join(written) + "\n" + hiding.format(foreign))
    first = written[0]
    at = data.draw(st.integers(1, len(first) - 1))
    changed = first[:at] + data.draw(st.sampled_from("xж不")) + first[at:]
    assume(worth_learning(first))
    for quote in (foreign, changed, f"{written[-1]} {foreign}", f"{first} 999", "", "."):
        assert accept(own, Proposal(first, quote)) is None
        assert accept_saved(own, Proposal(first, quote)) is None


@pytest.mark.parametrize(
    ("message", "quote", "found"),
    [
        ("I’m *really* into “Low”", 'i\'m really into "Low"', "I’m *really* into “Low”"),
        ("It is illegal", "legal", None),
        ("I use `pnpm` here", "I use `pnpm`", "I use `pnpm`"),
        ("좋아요~~~ 저는 서울에 살아요", "서울", "서울"),
        ("أسكن في عمان وأعمل ممرضة", "أعمل ممرضة", "أعمل ممرضة"),
        ("> I row\nI row too", "I row", "I row"),
        ("I […] smoke", "I smoke", None),
    ],
)
def test_a_quote_is_stored_as_its_author_wrote_it(message, quote, found):
    accepted = accept(OwnWords(message), Proposal("A fact", quote))
    assert (accepted and accepted.quote) == found


@pytest.mark.parametrize(
    "proposal",
    [
        Proposal("I have a key", f"My key is {TOKEN}"),
        Proposal(f"My key is {TOKEN}", "My key"),
        Proposal("I use hunter2hunter2", "I row"),
        Proposal("Ich rudere", "I row", english=TOKEN),
        Proposal("x" * 501, "I row"),
        Proposal("I talk a lot", "la " * 400),
    ],
)
def test_a_secret_or_an_essay_is_refused(proposal):
    message = f"My key is {TOKEN}. My password is hunter2hunter2 and I row. " + "la " * 400
    assert accept(OwnWords(message), proposal) is None


@pytest.mark.parametrize(
    ("proposal", "slot"),
    [
        (Proposal("I am in Berlin", "x", "city", ends_on=date(2026, 3, 6)), None),
        (Proposal("Answer in French", "x", "language", ends_on=date(2026, 3, 6)), Slot.STYLE),
        (Proposal("I am on Mars/Olympus time", "x", "time_zone"), None),
        (Proposal("I am on UTC+2", "x", "time_zone"), None),
        (Proposal("私はAsia/Tokyoです", "x", "time_zone"), Slot.TIME_ZONE),
        (Proposal("I row", "x", "note"), None),
    ],
)
def test_only_a_lasting_and_valid_value_fills_the_profile(proposal, slot):
    assert accept(OwnWords("x"), proposal).slot is slot


def test_the_save_tool_adds_no_word_from_its_own_prompt():
    own = OwnWords("Remember that I swim on Fridays")
    saved = accept_saved(own, Proposal("I swim because of my diagnosis", "I swim on Fridays"))
    assert saved.text == "I swim on Fridays"
    assert accept_saved(own, Proposal("I have a diagnosis", "Remember that")) is None
