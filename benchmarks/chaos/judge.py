"""The verdict, from what the platforms show and nothing else."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from benchmarks.chaos.script import HIVE, ROUTINE_ANSWER, WORD, Question, Trouble
from rapport_memory.models.errors import NOTICE


@dataclass(frozen=True)
class Post:
    """A message of the bot's. Within a platform, keys sort by time."""

    key: int
    text: str
    under: int | None = None  # the question that the platform's tag or nonce names
    is_open: bool = False

    @property
    def question(self) -> int | None:
        word = WORD.match(self.text)
        return int(word[1]) if word else self.under


@dataclass
class Verdict:
    """Each field lists the numbers of questions, but for `stray`, which lists posts."""

    answered: list[int] = field(default_factory=list)
    notices: list[int] = field(default_factory=list)  # the model failed at every try
    lost: list[int] = field(default_factory=list)
    doubled: list[int] = field(default_factory=list)
    out_of_order: list[int] = field(default_factory=list)
    left_open: list[int] = field(default_factory=list)
    needless_notices: list[int] = field(default_factory=list)
    stray: list[int] = field(default_factory=list)
    reminded: list[int] = field(default_factory=list)  # confirmed once, and then fired once
    reminders_lost: list[int] = field(default_factory=list)
    reminders_doubled: list[int] = field(default_factory=list)
    reminders_wrong: list[int] = field(default_factory=list)  # in order, ping or text

    @property
    def faults(self) -> dict[str, list[int]]:
        harmless = ("answered", "notices", "reminded")
        return {name: found for name, found in vars(self).items() if found and name not in harmless}


def by_question(posts: Iterable[Post]) -> dict[int | None, list[Post]]:
    grouped = defaultdict(list)
    for post in sorted(posts, key=lambda post: post.key):
        if not HIVE.search(post.text):
            grouped[post.question].append(post)
    return grouped


def by_reminder(posts: Iterable[Post]) -> dict[int, list[Post]]:
    grouped = defaultdict(list)
    for post in sorted(posts, key=lambda post: post.key):
        if hive := HIVE.search(post.text):
            grouped[int(hive[1])].append(post)
    return grouped


def is_whole(question: Question, posts: Sequence[Post]) -> bool:
    """Say whether these posts read exactly as one of the model's tries."""
    shown = " ".join(post.text for post in posts).split()
    return any(shown == question.words(attempt + 1) for attempt in range(len(question.tries)))


def judge(questions: Sequence[Question], posts: Sequence[Post]) -> Verdict:
    verdict, grouped, later = Verdict(), by_question(posts), by_reminder(posts)
    latest: dict[str, int] = {}  # the last post so far in each conversation
    for question in questions:
        own = grouped.pop(question.number, [])
        _outcome(verdict, question, own).append(question.number)
        if question.sets:
            _reminding(verdict, question, later.pop(question.number, [])).append(question.number)
        if any(post.is_open for post in own):
            verdict.left_open.append(question.number)
        verdict.stray += [post.key for post in own if post.under not in (None, question.number)]
        if own and not question.is_late:
            if own[0].key < latest.get(question.conversation, 0):
                verdict.out_of_order.append(question.number)
            latest[question.conversation] = own[-1].key
    verdict.stray += [post.key for rest in (*grouped.values(), *later.values()) for post in rest]
    return verdict


def _outcome(verdict: Verdict, question: Question, posts: Sequence[Post]) -> list[int]:
    if not posts:
        return verdict.lost
    if is_whole(question, posts):
        return verdict.answered
    if [post.text for post in posts] == [NOTICE]:
        is_due = question.trouble is Trouble.ERROR_FOR_EVER
        return verdict.notices if is_due else verdict.needless_notices
    words = " ".join(post.text for post in posts).split()
    places = [word.rpartition("w")[2] for word in words]
    repeats = len(set(places)) < len(places) or any(post.text == NOTICE for post in posts)
    return verdict.doubled if repeats else verdict.lost  # part of an answer is no answer


def _reminding(verdict: Verdict, question: Question, posts: Sequence[Post]) -> list[int]:
    confirmations = [post for post in posts if " is set for " in post.text]
    firings = [post for post in posts if post not in confirmations]
    if len(confirmations) > 1 or len(firings) > 1:
        return verdict.reminders_doubled
    if not (confirmations and firings):
        return verdict.reminders_lost
    [confirmation], [firing] = confirmations, firings
    is_right = (
        confirmation.key < firing.key
        and re.findall(r"<@(\w+)>", confirmation.text + firing.text) == [question.asker]
        and firing.text.endswith(" ".join(ROUTINE_ANSWER)) == (question.sets == "routine")
    )
    return verdict.reminded if is_right else verdict.reminders_wrong
