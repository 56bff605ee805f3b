"""What an erasure takes, or would take."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from operator import add

from rapport_memory.forgetting.plan import ErasurePlan
from rapport_memory.ids import AccountId, FactId, MessageId, ReminderId
from rapport_memory.records import Fact, Message


@dataclass(frozen=True)
class ErasedCounts:
    messages: int = 0  # people's own, whole
    facts: int = 0  # statements: each repeat and each earlier version counts
    replies: int = 0  # whole
    redacted: int = 0  # people's messages that lost some words
    redacted_replies: int = 0
    to_others: int = 0  # of the replies, whole or redacted: those that answered someone else
    files: int = 0  # that lost some of their text, or all
    relearned: int = 0  # other facts, which were worded after reading these words
    reminders: int = 0  # routines too
    items: int = 0  # that other programs put in the store

    def __add__(self, other: "ErasedCounts") -> "ErasedCounts":
        return ErasedCounts(*map(add, astuple(self), astuple(other)))

    def __bool__(self) -> bool:
        return any(astuple(self))


@dataclass(repr=False)
class Losses:
    """The sum of several plans, in which a row counts once, however many of them touch it."""

    owners: set[AccountId] = field(default_factory=set)  # whose words go
    messages: set[MessageId] = field(default_factory=set)  # whole, the bot's too
    facts: set[FactId] = field(default_factory=set)
    _left: dict[MessageId, str] = field(default_factory=dict)  # of those that lose a part
    _answered: dict[MessageId, AccountId] = field(default_factory=dict)  # by each reply
    _file_of: dict[MessageId, int] = field(default_factory=dict)  # each passage
    _relearned: set[tuple[MessageId, int]] = field(default_factory=set)  # by source and claim
    _reminders: set[ReminderId] = field(default_factory=set)

    def add(self, plan: ErasurePlan) -> "Losses":
        self.owners |= plan.owners
        self.messages.update(plan.messages)
        self.facts.update(plan.facts)
        self._reminders.update(plan.reminders)
        for message, text in plan.new_texts.items():
            results = plan.new_tool_results.get(message.id, message.tool_results)
            self._left[message.id] = f"{text}\n{results}"
        touched = [*plan.messages.values(), *plan.new_texts]
        self._file_of |= {each.id: each.file.id for each in touched if each.file}
        self._answered |= {each.id: each.account_id for each in touched if each.from_bot}
        return self

    def add_dependents(self, dependents: Iterable[Fact]) -> None:
        self._relearned |= {(f.message_id, f.claim) for f in dependents if f.message_id}

    def left_of(self, message: Message) -> str:
        """Give what stays of a message, with its tools' results."""
        if message.id in self.messages:
            return ""
        return self._left.get(message.id, f"{message.text}\n{message.tool_results}")

    @property
    def counts(self) -> ErasedCounts:
        replies, redacted = self._answered.keys(), self._left.keys() - self.messages
        to_others = sum(each not in self.owners for each in self._answered.values())
        return ErasedCounts(
            messages=len(self.messages - replies - self._file_of.keys()),
            facts=len(self.facts),
            replies=len(self.messages & replies),
            redacted=len(redacted - replies - self._file_of.keys()),
            redacted_replies=len(redacted & replies),
            to_others=to_others if self.owners else 0,
            files=len(set(self._file_of.values())),
            relearned=len(self._relearned),
            reminders=len(self._reminders),
        )
