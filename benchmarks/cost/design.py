"""What the benchmark asks of either design."""

from typing import Protocol


class Design(Protocol):
    url: str  # of its database

    async def ask(self, thread: int, text: str) -> float:
        """Return the seconds from a message to its final text. Each thread is a person's DM."""

    async def settle(self) -> None:
        """Wait for all that follows an answer, such as learning."""
