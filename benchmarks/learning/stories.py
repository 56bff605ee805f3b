"""Labelled stories, and how stored facts are scored against them.

docs/benchmarks.md describes the format of a line in stories/*.jsonl.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from rapport_memory.records import Fact, FactKind, Slot

FOLDER = Path(__file__).with_name("stories")
PROFILE = (Slot.NAME, Slot.CITY, Slot.OCCUPATION)


class Learned(NamedTuple):
    fact: Fact
    turn: int
    holds: bool  # at the story's end


class StoryTurn(BaseModel, extra="forbid"):
    by: str
    text: str
    reply: str = ""
    day: int | None = None
    thread: str = "main"


class Label(BaseModel, extra="forbid"):
    turns: list[int]
    match: list[str]
    unless: str | None = None
    role: Literal["name", "city", "occupation", "instruction", "team"] | None = Field(
        None, alias="as"
    )
    ends: str | None = None

    def fits(self, learned: Learned) -> bool:
        """Match the fact's sentence and translation. Its quote would match too easily."""
        text = f"{learned.fact.text} {learned.fact.english}"
        if learned.turn not in self.turns or (self.unless and re.search(self.unless, text, re.I)):
            return False
        return all(re.search(pattern, text, re.I) for pattern in self.match)

    def is_filed_in(self, fact: Fact) -> bool:
        """Say whether a fact has the role and the last day that the label gives, if any."""
        role = "team" if fact.kind is FactKind.TEAM else fact.slot
        role = "instruction" if fact.slot and fact.slot.is_instruction else role
        return self.role in (None, role) and self.ends in (None, str(fact.ends_on))


class LabelledStory(BaseModel, extra="forbid"):
    name: str
    language: str
    room: Literal["dm", "channel", "followed"]
    turns: list[StoryTurn]
    wanted: list[Label] = []
    outdated: list[Label] = []
    allowed: list[Label] = []
    private: list[str] = []  # expressions that no fact may hold, even in its quote

    def score(self, learned: Sequence[Learned]) -> Counter[str]:
        counts = Counter(verdict for verdict, _ in self.verdicts(learned))
        totals = {"wanted": len(self.wanted), "private": len(self.private)}
        return counts + Counter(totals, stored=len(learned), stories=1, messages=len(self.turns))

    def verdicts(self, learned: Sequence[Learned]) -> Iterator[tuple[str, str]]:
        """Judge each stored fact and each label, naming what was judged."""
        labels = [*self.wanted, *self.outdated, *self.allowed]
        for each in learned:
            roles = [label.role for label in labels if label.fits(each)]
            is_right = each.fact.slot in roles if each.fact.slot in PROFILE else bool(roles)
            yield "right" if is_right else "wrong", _described(each)
        for label in self.wanted:
            found = [each.fact for each in learned if each.holds and label.fits(each)]
            yield "kept" if found else "missed", str(label.match)
            if found and not any(map(label.is_filed_in, found)):
                yield "misfiled", str(label.match)
        for label in self.outdated:
            if stored := [each for each in learned if label.fits(each)]:
                holds = any(each.holds for each in stored)
                yield "stale" if holds else "replaced", str(label.match)
        written = "\n".join(f"{f.text}\n{f.english}\n{f.quote}" for f, _, _ in learned)
        yield from (("leaked", each) for each in self.private if re.search(each, written, re.I))


def read_stories(name: str) -> list[LabelledStory]:
    lines = (FOLDER / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [LabelledStory.model_validate_json(line) for line in lines if line.strip()]


def set_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.jsonl"))


def _described(learned: Learned) -> str:
    fact = learned.fact
    return f"turn {learned.turn}, {fact.slot or fact.kind}: {fact.text} {fact.english}".strip()
