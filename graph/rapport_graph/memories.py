"""Recalled things as lines of a prompt: dated, attributed, and quoted so that they stay data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from rapport_graph.quotes import name_of, quoted
from rapport_graph.turn import Source, Turn
from rapport_memory.files import without_heading
from rapport_memory.recall.results import Episode, ScoredFact
from rapport_memory.records import Fact, FactKind, Message
from rapport_memory.secrets import mask_secrets
from rapport_memory.text import count_tokens, shorten

FACT_TOKENS = 120
MESSAGE_TOKENS = 400
SHORTEST_LINE_TOKENS = 20  # a date, a speaker and a word
MOST_MISFITS = 3  # then a section counts as full: what might still fit is short and ranks low
INSTRUCTIONS = "Standing instructions from the speaker:"
LEFT_OUT = "\n[{} more had no room. /memory show instructions lists them all.]"

Memory = Fact | ScoredFact | Episode


def _warning(memory: Memory, source: Source) -> str:
    """Say which of an old message's words a later statement has replaced."""
    outdated = memory.outdated if isinstance(memory, Episode) else ()
    quotes = [shorten(fact.quote, FACT_TOKENS) for fact in outdated if fact.message_id == source.id]
    return f" (old value, no longer true: {', '.join(map(quoted, quotes))})" if quotes else ""


def _said(source: Source) -> tuple[int | None, str]:
    """Name a message and its words. A fact that quotes all of its message has the same name."""
    if isinstance(source, Fact):
        return source.message_id, source.quote.rstrip(".!")
    return source.id, source.text.rstrip(".!")


@dataclass
class MemorySection:
    text: str = ""
    tokens: int = 0
    sources: list[Source] = field(default_factory=list)
    is_partial: bool = False  # some memories had no room


class MemoryFormatter:
    """Writes the sections of one prompt, with no message in it twice."""

    def __init__(self, turn: Turn) -> None:
        self._zone = turn.zone
        self._today = turn.today
        self._audience, self._citations = turn.audience, turn.citations
        self._namesakes = turn.namesakes
        self._written: set[tuple[int | None, str]] = set()

    def section(self, title: str, best_first: Iterable[Memory], tokens: int) -> MemorySection:
        """Take as many as fit, and write them in the order they were said."""
        used, misfits = count_tokens(title) + 1, 0
        taken: list[tuple[Source, str]] = []
        for memory in best_first:
            if tokens - used < SHORTEST_LINE_TOKENS or misfits == MOST_MISFITS:
                misfits += 1
                break
            lines = [
                (
                    source,
                    self._line(source, min(tokens // 2, MESSAGE_TOKENS))
                    + _warning(memory, source)
                    + self._label(source),
                )
                for source in self._new(memory)
            ]
            cost = sum(count_tokens(line) + 1 for _, line in lines)
            if used + cost <= tokens:
                used += cost
                taken += lines
                self._written |= {_said(each) for each, _ in lines}
            else:
                misfits += 1
        if not taken:
            return MemorySection(is_partial=misfits > 0)
        taken.sort(key=lambda pair: (pair[0].said_at, pair[0].id))
        text = "\n".join([title, *(line for _, line in taken)])
        return MemorySection(text, used, [source for source, _ in taken], is_partial=misfits > 0)

    def numbered(self, source: Source, tokens: int) -> str:
        """Write a tool's result: with its time, and the number by which its message is opened."""
        number = source.id if isinstance(source, Message) else source.message_id
        label = f"#{number}, " * (number is not None)
        at = f"{source.said_at.astimezone(self._zone):%H:%M}"
        words = self._words(source, tokens) + self._label(source)
        return f"- {label}{self._date(source.said_at)} {at}, {words}"

    def instructions(self, oldest_first: Sequence[Fact], tokens: int) -> MemorySection:
        """Write the newest standing instructions that fit, and count those that do not."""
        holding = [fact for fact in reversed(oldest_first) if not fact.has_ended(self._today)]
        note_tokens = count_tokens(LEFT_OUT)
        section = self.section(INSTRUCTIONS, holding, tokens - note_tokens)
        if left_out := len(holding) - len(section.sources):
            section.text = (section.text or INSTRUCTIONS) + LEFT_OUT.format(left_out)
            section.tokens += note_tokens
        return section

    def _new(self, memory: Memory) -> list[Source]:
        if isinstance(memory, Episode):
            return [each for each in memory.messages if _said(each) not in self._written]
        return [memory.fact if isinstance(memory, ScoredFact) else memory]

    def _line(self, source: Source, most: int) -> str:
        return f"- {self._date(source.said_at)}, {self._words(source, most)}"

    def _label(self, source: Source) -> str:
        return self._citations.label(source, self._audience.speaker)

    def _words(self, source: Source, most: int) -> str:
        (author, about), where = self._names(source), self._where(source)
        if isinstance(source, Message) and source.file:
            label = quoted(mask_secrets(source.file.label))
            text = shorten(without_heading(source.text), most)
            return f"{author} attached {label} (file {source.file.id}){where}: {quoted(text)}"
        if isinstance(source, Message):
            who = f"you told {about}" if source.from_bot else f"{author} said{where}"
            return f"{who}: {quoted(shorten(source.text, most))}"
        if source.kind is FactKind.NOTE:
            note = shorten(source.text, most)
            return f"a note from the admins: {quoted(note)}"
        # The profile is whole: half an instruction is another instruction.
        text = source.text if source.slot else shorten(source.text, FACT_TOKENS)
        quote = text if source.quote == source.text else shorten(source.quote, FACT_TOKENS)
        if not quote:
            return f"about {about}: {quoted(text)}{self._end(source)}"
        meaning = "" if text.rstrip(".") in quote else f", so: {quoted(text)}"
        team = " of the team" * (source.kind is FactKind.TEAM)
        return f"{author} said{team}{where}: {quoted(quote)}{meaning}{self._end(source)}"

    def _names(self, source: Source) -> tuple[str, str]:
        """Name whose words they are, as a subject and as an object."""
        name, speaker = name_of(source.speaker), self._audience.speaker
        if source.account_id in speaker.person:
            # In a DM, memories stand in the speaker's own message, which has no name before it.
            return ("I", "me") if self._audience.is_direct else (name, name)
        is_like_speaker = name.casefold() in (name_of(speaker.name).casefold(), "i", "me")
        name = (
            self._namesakes.name_of(name, source.account_id)
            + " (not the speaker)" * is_like_speaker
        )
        return name, name

    def _where(self, source: Source) -> str:
        """Name the channel that something was said in, unless it is this one."""
        if source.room_id == self._audience.room.id:
            return ""
        if source.room_name:
            return f" in #{name_of(source.room_name).removeprefix('#')}"
        is_own = source.account_id in self._audience.speaker.person
        return "" if is_own else " in another channel"

    def _end(self, fact: Fact) -> str:
        if fact.ends_on is None:
            return ""
        if fact.has_ended(self._today):
            return f" (in the past: it ended on {fact.ends_on:%a %Y-%m-%d})"
        return f" (until {fact.ends_on:%a %Y-%m-%d})"

    def _date(self, moment: datetime) -> str:
        return f"{moment.astimezone(self._zone):%a %Y-%m-%d}"
