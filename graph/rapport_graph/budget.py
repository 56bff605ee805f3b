"""The ceiling on a prompt's tokens, and the sizes that follow from it.

The ceiling is no target. Ordinary talk and memories have fixed, modest sizes, which shrink only
under a low ceiling. The rest is there for documents, long answers and tools' results.
"""

from dataclasses import dataclass

FEWEST_CHANNEL_TOKENS = 800
MESSAGE_OVERHEAD = 4  # what a chat template adds around each message


@dataclass(frozen=True)
class Budget:
    total: int
    overhead: int = 0  # what instructions and the tools' schemas take of it

    @property
    def memories(self) -> int:
        return min(5_000, self.total * 3 // 10)

    def memories_for(self, breadth: float) -> int:
        """A question that asks for an overview gets more, where the thread leaves room."""
        return self.memories + int(breadth * (min(14_000, self.total * 3 // 4) - self.memories))

    @property
    def summary(self) -> int:
        return min(1_200, self.total // 12)

    @property
    def full_window(self) -> int:
        """Ordinary talk of this size is summarised, until `short_window` remains."""
        return min(8_000, self.total * 3 // 10)

    @property
    def short_window(self) -> int:
        return min(2_000, self.total // 10)

    @property
    def thread(self) -> int:
        """The most that a window keeps, with the long messages that are in use."""
        rest = self.total - max(self.total // 10, self.overhead) - self.memories - self.summary
        return max(rest, self.full_window)

    @property
    def file_excerpt(self) -> int:
        """What a window shows of a file that cannot be whole."""
        return self.total // 3

    @property
    def preceding(self) -> int:
        """For the talk before a mention."""
        return min(3_000, self.total // 6)

    @property
    def fits_a_channel(self) -> bool:
        """Whether `read_channel` could return enough beside its notes to be worth its schema."""
        return self.tool_result >= FEWEST_CHANNEL_TOKENS

    @property
    def tool_result(self) -> int:
        return self.total // 3
