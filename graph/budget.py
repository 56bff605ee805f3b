"""One hard limit on a prompt's tokens, and the most that each part may take of it."""

from dataclasses import dataclass

DEFAULT_TOKENS = 4_000
SMALLEST_TOKENS = 2_000
MESSAGE_OVERHEAD = 4  # what a chat template adds around each message
MAX_TOOL_ROUNDS = 3


@dataclass(frozen=True)
class Budget:
    total: int = DEFAULT_TOKENS

    @property
    def line(self) -> int:
        """One message or attached file in the window."""
        return self.total * 3 // 10

    @property
    def tool_round(self) -> int:
        return self.total // 10

    @property
    def summary(self) -> int:
        return self.total // 12

    @property
    def full_window(self) -> int:
        """A window of this size is summarised, until `short_window` remains."""
        return self.total * 3 // 10

    @property
    def short_window(self) -> int:
        return self.total // 10


# Shares of what the instructions and tools leave. Each part passes on what it does not use, and
# the window has the rest, so no message can crowd out the memories, nor they the conversation.
QUESTION_SHARE = 0.4
QUOTES_SHARE = 0.15
PROFILE_SHARE = 0.1
SUMMARY_SHARE = 0.12
MEMORIES_SHARE = 0.4  # of what then remains, unless the window needs less than its part
PREFERENCES_SHARE = 0.25  # of the memories
FACTS_SHARE = 0.4
