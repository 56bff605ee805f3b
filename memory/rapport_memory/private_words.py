"""Secrets, and what is said while paused, stay in their thread even when a message repeats them.

A wrong match costs little: the message is kept and serves its own thread. So one telling word is
enough. A word counts only while the thread's prompts can still have it from its source.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from rapport_memory.db import private_words
from rapport_memory.db.database import Connection
from rapport_memory.recall.keywords import KeywordFinder, keywords_in
from rapport_memory.records import Message
from rapport_memory.secrets import secrets_in, shown_in


@dataclass(frozen=True, repr=False)
class PrivateWords:
    """What one turn's prompt held that must not be recalled in another conversation."""

    secrets: Collection[str]
    paused: str  # what people said in the thread while paused
    in_prompt: str  # the parts of the prompt that can have had any of it

    @classmethod
    async def of_turn(
        cls,
        conn: Connection,
        question: Message,
        window: Collection[int],
        summary: str,
        root: Message | None,
        others: Sequence[str],
    ) -> Self:
        """`window` has the positions in the prompt, and `others` its quotes and tools' results."""
        marked = await private_words.of_thread(conn, question.thread_id, window)
        beside = [(text, False) for text in others]
        if root:
            beside.append((root.text, root.thread_only))
        secrets = {secret for text, _ in marked + beside for secret in secrets_in(text)}
        paused = "\n".join(text for text, is_paused in marked + beside if is_paused)
        if not (secrets or paused):
            return cls((), "", "")
        carriers = await private_words.carriers(conn, question.thread_id, window)
        in_prompt = "\n".join([summary, *carriers, *(text for text, _ in beside)])
        return cls(shown_in(in_prompt, secrets), paused, in_prompt)

    def has_bare_secret(self, text: str, *, with_digits: bool = False) -> bool:
        """Say whether a text shows one of the secrets where masking would not hide it.

        Use `with_digits` where a wrong match loses a fact, as after "password: required".
        """
        wanted = [each for each in self.secrets if not with_digits or any(map(str.isdigit, each))]
        return bool(wanted and shown_in(text, wanted, masked=True))

    def repeats_paused(self, reply: str, question: str) -> bool:
        """Say whether a reply has a telling word from a pause, which its question does not have."""
        if not self.paused:
            return False
        finder, words = KeywordFinder(), keywords_in(self.paused)
        shared = finder.find(reply, words)
        return bool(finder.find(self.in_prompt, shared - finder.find(question, shared)))
