"""What recall is asked, and what it returns. Pasted secrets are masked in every text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from rapport_memory.ids import AccountId, RoomId, ThreadId
from rapport_memory.recall.dates import Period
from rapport_memory.records import Audience, Fact, Message


@dataclass(frozen=True)
class Window:
    """The part of a thread that is in the prompt already, so not worth recalling."""

    thread_id: ThreadId
    first_position: int


@dataclass(frozen=True)
class SearchFilter:
    """What a search is narrowed to. None does not narrow, and an empty list leaves nothing."""

    authors: Sequence[AccountId] | None = None
    rooms: Sequence[RoomId] | None = None
    period: Period | None = None
    only_replies: bool = False


@dataclass(frozen=True)
class Query:
    """What to search for, and for whom. `now` and `zone` resolve dates such as "yesterday"."""

    audience: Audience
    text: str = field(repr=False)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    zone: tzinfo = UTC
    window: Window | None = None
    follows: str = field(default="", repr=False)  # the message before, for "and her birthday?"
    filter: SearchFilter = field(default_factory=SearchFilter)


@dataclass(frozen=True)
class Hit:
    """One line of a ranking: a message, or a current fact with its source if that is visible."""

    score: float
    message: Message | None
    fact: Fact | None = None


@dataclass(frozen=True)
class Episode:
    """A past message with the exchange around it, in order."""

    score: float
    messages: Sequence[Message]
    outdated: tuple[Fact, ...] = ()  # what they state that a later statement has replaced


@dataclass(frozen=True)
class ScoredFact:
    score: float
    fact: Fact


@dataclass(frozen=True)
class RecallResult:
    """What is relevant to a turn, in the order in which it should get room in the prompt."""

    facts: tuple[ScoredFact, ...] = ()  # current ones only, notes too
    preferences: tuple[ScoredFact | Episode, ...] = ()
    episodes: tuple[Episode, ...] = ()
    profile: tuple[Fact, ...] = ()  # relevant or not, oldest first
    breadth: float = 0  # from 0 to 1: how much the question asks for an overview
    has_more: bool = False  # more was relevant than is listed


@dataclass(frozen=True)
class SimilarTopics:
    """The topics of a person's facts that resemble some texts, as of `last_fact_id`."""

    topics: list[list[int]]  # for each text, best first
    unembedded: list[int]  # the newest topics whose meaning could not be compared
    last_fact_id: int
