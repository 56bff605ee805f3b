from dataclasses import replace

import pytest

from benchmarks import chaos
from benchmarks.chaos.judge import Post, judge
from benchmarks.chaos.script import ROUTINE_ANSWER, Question, Trouble
from rapport_memory.models.errors import NOTICE

FIRST, SECOND = (Question(number, "dm", tries=["a", "b"]) for number in range(2))


def said(key, question, attempt=1, words=slice(None), **fields):
    return Post(key, " ".join(question.words(attempt)[words]), **fields)


@pytest.mark.slow
async def test_every_message_is_answered_once_through_a_kill_and_a_database_restart(tmp_path):
    outcome = await chaos.run(
        tmp_path, seed=1, messages=70, rate=2, outage=1, large=("kill_worker", "restart_database")
    )
    verdict = outcome.verdict
    assert verdict.faults == {}
    assert len(verdict.answered) + len(verdict.notices) == outcome.asked >= 70
    assert verdict.reminded
    assert max(outcome.recoveries) < float("inf")  # each was completed in the same message


def test_the_judge_accepts_any_one_try_in_any_number_of_parts():
    posts = [said(1, FIRST, 2, slice(5)), said(2, FIRST, 2, slice(5, None)), said(3, SECOND)]
    verdict = judge([FIRST, SECOND], posts)
    assert (verdict.answered, verdict.faults) == ([0, 1], {})


@pytest.mark.parametrize(
    ("posts", "faults"),
    [
        ([], {"lost": [0]}),
        ([said(1, FIRST, words=slice(5))], {"lost": [0]}),
        ([said(1, FIRST, 1, slice(5)), said(2, FIRST, 2, slice(5, None))], {"lost": [0]}),
        ([said(1, FIRST), said(2, FIRST)], {"doubled": [0]}),
        ([said(1, FIRST, 1, slice(5)), said(2, FIRST, 2)], {"doubled": [0]}),
        ([said(1, FIRST), Post(2, NOTICE, under=0)], {"doubled": [0]}),
        ([said(9, FIRST)], {"out_of_order": [1]}),
        ([said(1, FIRST, 1, slice(5)), said(9, FIRST, 1, slice(5, None))], {"out_of_order": [1]}),
        ([said(1, FIRST, is_open=True)], {"left_open": [0]}),
        ([Post(1, NOTICE, under=0)], {"needless_notices": [0]}),
        ([said(1, FIRST), Post(2, "Hello")], {"stray": [2]}),
        ([said(1, FIRST, under=1)], {"stray": [1]}),
    ],
)
def test_the_judge_finds(posts, faults):
    assert judge([FIRST, SECOND], [*posts, said(5, SECOND)]).faults == faults


def test_the_judge_counts_apart_what_no_bot_could_help():
    doomed = judge([replace(FIRST, trouble=Trouble.ERROR_FOR_EVER)], [Post(1, NOTICE, under=0)])
    late = judge([replace(FIRST, is_late=True), SECOND], [said(1, SECOND), said(2, FIRST)])
    assert (doomed.notices, late.answered) == ([0], [0, 1])
    assert doomed.faults == late.faults == {}


SET, FIRED = (
    "Routine 1 is set for Monday: check hive0",
    f"<@U1> check hive0 {' '.join(ROUTINE_ANSWER)}",
)


@pytest.mark.parametrize(
    ("texts", "fault"),
    [
        ([SET, FIRED], None),
        ([SET], "reminders_lost"),
        ([FIRED], "reminders_lost"),
        ([SET, FIRED, FIRED], "reminders_doubled"),
        ([SET, SET, FIRED], "reminders_doubled"),
        ([FIRED, SET], "reminders_wrong"),
        ([SET, FIRED.replace("U1", "U2")], "reminders_wrong"),
        ([SET, "<@U1> check hive0"], "reminders_wrong"),
    ],
)
def test_the_judge_wants_one_confirmation_and_then_one_firing(texts, fault):
    question = replace(FIRST, sets="routine", asker="U1")
    posts = [said(1, FIRST), *(Post(key, text) for key, text in enumerate(texts, 2))]
    assert judge([question], posts).faults == ({fault: [0]} if fault else {})
