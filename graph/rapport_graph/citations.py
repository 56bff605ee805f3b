"""The labels by which the model cites what its prompt holds. Code turns them into links."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from langchain_core.messages import AIMessage, BaseMessage

from rapport_memory.ids import MessageId
from rapport_memory.records import Account, Citation, Fact, FactKind, Message

OPENING = "[src:"  # no ordinary text has it, unlike [1], [#12] or [ref: 12]


@dataclass(repr=False)
class Citations:
    """What one turn may cite. A label comes with a space before it, or is "" if none is wanted.

    A stored message's key is its id, so that a miscopied one names nothing rather than a neighbour.
    """

    is_on: bool = False
    prompts: set[str] = field(default_factory=set)  # the texts that the model has been sent
    _by_key: dict[str, MessageId | Citation] = field(default_factory=dict)

    def label(self, source: Message | Fact, speaker: Account) -> str:
        """Label a colleague's words, a team fact or a file. People know what they said or heard."""
        is_own = source.account_id in speaker.person
        if isinstance(source, Message):
            cited = None if source.from_bot or (is_own and not source.file) else source.id
        else:
            is_cited = source.kind is FactKind.TEAM or not (is_own or source.kind is FactKind.NOTE)
            cited = source.message_id if is_cited else None
        return self._offer(f"m{cited}", cited) if cited else ""

    def add(self, unstored: Citation) -> str:
        """Label something that a tool fetched. Write the label at the end of its line."""
        return self._offer(f"c{len(self._by_key) + 1}", unstored)

    def note(self, prompt: Iterable[BaseMessage]) -> None:
        """Record a prompt, but for what the model itself wrote earlier in the turn."""
        self.prompts.update(
            each.text for each in prompt if not (isinstance(each, AIMessage) and each.tool_calls)
        )

    def get(self, key: str) -> MessageId | Citation | None:
        """Say what a key stands for, if a prompt had room for its label."""
        is_shown = key in self._by_key and any(f"{OPENING}{key}]" in t for t in self.prompts)
        return self._by_key[key] if is_shown else None

    def _offer(self, key: str, cited: MessageId | Citation) -> str:
        if not self.is_on:
            return ""
        self._by_key[key] = cited
        return f" {OPENING}{key}]"
