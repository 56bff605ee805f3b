from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rapport_memory.recall.dates import find_periods
from rapport_memory.recall.query_parser import MAX_TERMS, parse_query
from rapport_memory.recall.terms import terms_of
from rapport_memory.recall.text_features import chunks_of, content_words

NOW = datetime(2025, 3, 13, 12, tzinfo=UTC)  # a Thursday


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("I bought two bikes", "buy bike"),
        ("Café ZÜRICH", "cafe zurich"),
        ("ＡＢＣ１２３", "abc123"),
        ("我对花生过敏", "花生"),
        ("我的猫很胖", "猫"),
        ("ピーナッツが苦手です", "ピーナッツ"),
        ("땅콩을 못 먹어요", "땅콩"),
        ("ฉันแพ้ถั่วลิสง", "ถั่ว"),
        ("मुझे मूंगफली से एलर्जी है।", "मूंगफली"),
        ("我用Python写代码", "python"),
        ("My sister’s dog", "sister"),
    ],
)
def test_a_text_has_the_terms_that_it_is_asked_by(said, asked):
    assert set() < set(terms_of(asked)) <= set(terms_of(said))


@given(st.text(st.sampled_from("ab .!\n。猫😀"), max_size=600), st.integers(120, 400))
def test_pieces_fit_and_lose_nothing(text, size):
    pieces = chunks_of(text, size)
    assert "".join(pieces) == text
    assert max(len(piece.encode()) for piece in pieces) <= size


@pytest.mark.parametrize(
    ("text", "first", "days"),
    [
        ("what did we discuss last Tuesday?", "2025-03-11", 1),
        ("on Thursday", "2025-03-06", 1),
        ("Tuesday last week", "2025-03-04", 1),
        ("yesterday", "2025-03-12", 1),
        ("the day before yesterday", "2025-03-11", 1),
        ("我们昨天聊了什么", "2025-03-12", 1),
        ("three days ago", "2025-03-10", 1),
        ("last week", "2025-03-03", 7),
        ("2 weeks ago", "2025-02-24", 7),
        ("last weekend", "2025-03-08", 2),
        ("in the past two weeks", "2025-02-27", 15),
        ("3 months ago", "2024-12-01", 31),
        ("last year", "2024-01-01", 366),
        ("on the 3rd of March", "2025-03-03", 1),
        ("Dec 24", "2024-12-24", 1),
        ("May 8, 2023", "2023-05-08", 1),
        ("in May 2023", "2023-05-01", 31),
        ("in June", "2024-06-01", 30),
        ("2024-02-29", "2024-02-29", 1),
        ("在2024年2月9日", "2024-02-09", 1),
    ],
)
def test_named_days_are_found(text, first, days):
    [period], _ = find_periods(text, NOW, UTC)
    assert period.start.date() == date.fromisoformat(first)
    assert period.end - period.start == timedelta(days)


@pytest.mark.parametrize(
    "text", ["may I ask?", "next Tuesday", "31 February", "2024-13-45", "my last name", "player 2"]
)
def test_other_words_name_no_past_day(text):
    assert find_periods(text, NOW, UTC)[0] == []


def test_a_day_on_which_the_clocks_change_is_as_long_as_it_was():
    [day], _ = find_periods("last Sunday", NOW, ZoneInfo("America/New_York"))
    assert day.end.timestamp() - day.start.timestamp() == 23 * 3600


def test_a_named_speaker_is_asked_about_in_the_first_person():
    speakers = {1: "Ana Lima", 2: "Ben", 3: "Will"}
    question = parse_query("Will Ana Lima's cat come?", 2, speakers, NOW, UTC)
    assert (question.named, question.text) == ([1], "Will my cat come?")
    assert question.terms == ["cat", "come"]


def test_a_thing_is_not_taken_for_a_speaker():
    question = parse_query("did ana pay the bill?", 1, {1: "Ana", 2: "Bill"}, NOW, UTC)
    assert (question.named, question.terms) == ([1], ["pay", "bill"])


def test_a_long_paste_is_searched_by_its_start_and_end():
    paste = " ".join(f"w{n}" for n in range(20_000))
    terms = parse_query(f"kayak {paste} paddle", 1, {}, NOW, UTC).terms
    assert (terms[0], terms[-1], len(terms)) == ("kayak", "paddl", MAX_TERMS)


WORDS = ["in", "May", "ſept", "İeri", "laſt", "week", "999", "years", "ago", "0", "2024", "frıday"]


@given(st.text() | st.lists(st.sampled_from(WORDS)).map(" ".join), st.text(max_size=9))
def test_any_question_can_be_read_beside_any_name(text, name):
    question = parse_query(f"{name} {text}", 1, {2: name}, NOW, UTC)
    assert all(period.start < period.end for period in question.periods)


@pytest.mark.parametrize(
    ("piece", "gist"),
    [
        ("1. **Soak** the beans.\n2. Boil the beans, and salt them!", "1 soak beans 2 boil salt"),
        ("我对花生过敏。", "我对花生过敏。"),
        ("मुझे चाय पसंद है", "मुझे चाय पसंद है"),
        ("## Use C++, or C#.", "use c++ c#"),
        (" The Who", "The Who"),
    ],
)
def test_a_gist_keeps_whole_words_in_any_script(piece, gist):
    assert content_words(piece) == gist
