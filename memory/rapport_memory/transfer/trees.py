"""A conversation with an assistant: a tree of messages, of which one branch is current."""

from dataclasses import dataclass, field
from datetime import datetime

from rapport_memory.transfer.json_stream import BadLine
from rapport_memory.transfer.results import Skip


@dataclass
class Node:
    parent: str | None
    text: str | Skip | BadLine | None = field(repr=False)  # None where it holds no message
    time: datetime | None = None
    from_bot: bool = False
    files: int = 0


@dataclass(frozen=True)
class Tree:
    product: str  # a part of its messages' stored addresses
    id: str | None
    nodes: dict[str, Node]
    current: str | None
    start: datetime | None

    def current_branch(self) -> dict[str, Node] | None:
        """List the current branch from its root, or return None if its messages form a loop."""
        key = self.current if self.current in self.nodes else self._newest_leaf()
        branch: dict[str, Node] = {}
        while key is not None and key in self.nodes:
            if key in branch:
                return None
            branch[key] = self.nodes[key]
            key = self.nodes[key].parent
        return dict(reversed(branch.items()))

    def _newest_leaf(self) -> str | None:
        def written(key: str) -> float:
            time = self.nodes[key].time
            return time.timestamp() if time else 0

        parents = {node.parent for node in self.nodes.values()}
        leaves = (key for key in reversed(self.nodes) if key not in parents)
        return max(leaves, key=written, default=None)
