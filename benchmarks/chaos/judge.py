"""The verdict, from what the platforms show and nothing else."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from benchmarks.chaos.script import WORD, Question, Trouble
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

    @property
    def faults(self) -> dict[str, list[int]]:
        harmless = ("answered", "notices")
        return {name: found for name, found in vars(self).items() if found and name not in harmless}


def by_question(posts: Iterable[Post]) -> dict[int | None, list[Post]]:
    grouped = defaultdict(list)
    for post in sorted(posts, key=lambda post: post.key):
        grouped[post.question].append(post)
    return grouped


def is_whole(question: Question, posts: Sequence[Post]) -> bool:
    """Say whether these posts read exactly as one of the model's tries."""
    shown = " ".join(post.text for post in posts).split()
    return any(shown == question.words(attempt + 1) for attempt in range(len(question.tries)))


def judge(questions: Sequence[Question], posts: Iterable[Post]) -> Verdict:
    verdict, grouped = Verdict(), by_question(posts)
    latest: dict[str, int] = {}  # the last post so far in each conversation
    for question in questions:
        own = grouped.pop(question.number, [])
        _outcome(verdict, question, own).append(question.number)
        if any(post.is_open for post in own):
            verdict.left_open.append(question.number)
        verdict.stray += [post.key for post in own if post.under not in (None, question.number)]
        if own and not question.is_late:
            if own[0].key < latest.get(question.conversation, 0):
                verdict.out_of_order.append(question.number)
            latest[question.conversation] = own[-1].key
    verdict.stray += [post.key for rest in grouped.values() for post in rest]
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
