"""The store's namespaces: `(user, "facts")` and `(user, "episodes")`."""

from collections.abc import Iterable
from urllib.parse import unquote

from langgraph.store.base import ListNamespacesOp, MatchCondition

from rapport_memory.errors import RapportError
from rapport_memory.refs import AccountRef

FACTS = "facts"
EPISODES = "episodes"

Namespace = tuple[str, ...]


def user_label(user: AccountRef | str) -> str:
    """Write a user as a namespace's first label. LangGraph allows no "." there, nor its name."""
    label = str(user).replace("%", "%25").replace(".", "%2E")
    return "%6Canggraph" if label == "langgraph" else label


def parse(namespace: Namespace, *, whole: bool) -> tuple[AccountRef, str | None]:
    """Read whose namespace this is, and which of the two. A prefix may name the user alone."""
    match namespace:
        case (user, "facts" | "episodes" as shelf):
            return AccountRef.parse(unquote(user)), shelf
        case (user,) if not whole:
            return AccountRef.parse(unquote(user)), None
    raise RapportError('That is not a namespace. Give (user, "facts") or (user, "episodes").')


def listed(namespaces: Iterable[Namespace], op: ListNamespacesOp) -> list[Namespace]:
    conditions = op.match_conditions or ()
    found = {
        each[: op.max_depth] for each in namespaces if all(_meets(each, c) for c in conditions)
    }
    return sorted(found)[op.offset : op.offset + op.limit]


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    path = condition.path
    part = namespace[: len(path)] if condition.match_type == "prefix" else namespace[-len(path) :]
    return len(part) == len(path) and all(p in ("*", n) for p, n in zip(path, part, strict=True))
