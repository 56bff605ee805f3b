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
    """Escape a user for a namespace's first label, where LangGraph bars "." and "langgraph"."""
    label = str(user).replace("%", "%25").replace(".", "%2E")
    return "%6Canggraph" if label == "langgraph" else label


def parse(namespace: Namespace, *, whole: bool) -> tuple[AccountRef, str | None]:
    """Return a namespace's user, and "facts" or "episodes".

    Unless `whole`, a prefix that names the user alone is accepted too, and gives None.
    """
    match namespace:
        case (user, "facts" | "episodes" as kind):
            return AccountRef.parse(unquote(user)), kind
        case (user,) if not whole:
            return AccountRef.parse(unquote(user)), None
    raise RapportError('That is not a namespace. Give (user, "facts") or (user, "episodes").')


def select_page(namespaces: Iterable[Namespace], op: ListNamespacesOp) -> list[Namespace]:
    """Apply a listing's match conditions, depth, offset and limit."""
    conditions = op.match_conditions or ()
    found = {
        each[: op.max_depth] for each in namespaces if all(_meets(each, c) for c in conditions)
    }
    return sorted(found)[op.offset : op.offset + op.limit]


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    path = condition.path
    part = namespace[: len(path)] if condition.match_type == "prefix" else namespace[-len(path) :]
    return len(part) == len(path) and all(p in ("*", n) for p, n in zip(path, part, strict=True))
