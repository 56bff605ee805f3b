"""What the benchmark asks of either design."""

from typing import NamedTuple, Protocol


class Wait(NamedTuple):
    """Seconds from the event."""

    first_text: float
    final_text: float


class Design(Protocol):
    url: str  # of its database

    async def ask(self, thread: int, text: str) -> Wait:
        """Have a message answered. Each thread is another person's DM."""

    async def settle(self) -> None:
        """Wait for all that follows an answer, such as learning."""
