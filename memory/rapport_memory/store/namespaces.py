"""The store's namespaces, each of which is one user's.

`(user, "facts")` and `(user, "episodes")` are the bot's own memory. Any other holds items.
"""

from collections.abc import Iterable
from itertools import takewhile
from urllib.parse import unquote

from langgraph.store.base import ListNamespacesOp, MatchCondition

from rapport_memory.db.store_items import Namespace
from rapport_memory.errors import RapportError
from rapport_memory.refs import AccountRef
from rapport_memory.text import clean

FACTS = "facts"
EPISODES = "episodes"
MEMORIES = "memories"  # LangMem's default namespace is ("memories", user)
RESERVED_LABELS = ("langgraph", MEMORIES, FACTS, EPISODES)
MAX_USER_CHARACTERS = 400


def user_label(user: AccountRef | str) -> str:
    """Escape a user as a label: LangGraph bars ".", and a reserved label could change the owner."""
    label = str(user).replace("%", "%25").replace(".", "%2E")
    return f"%{ord(label[0]):X}{label[1:]}" if label in RESERVED_LABELS else label


def kind_of(namespace: Namespace) -> str | None:
    """Give "facts" or "episodes", or None for a namespace of items."""
    return namespace[1] if len(namespace) == 2 and namespace[1] in (FACTS, EPISODES) else None


def owner_of(namespace: Namespace) -> AccountRef:
    """Name the user whose namespace it is, or raise `RapportError`."""
    if not namespace:
        raise RapportError("That is not a namespace. Give a user as its first label.")
    user = unquote(namespace[_owner_place(namespace)])
    if user != clean(user) or len(user) > MAX_USER_CHARACTERS:
        raise RapportError(f"A user is plain text of at most {MAX_USER_CHARACTERS} characters.")
    return AccountRef.parse(user)


def spans_owners(prefix: Namespace) -> bool:
    return prefix in ((), (MEMORIES,))


def with_owner(namespace: Namespace, owner: AccountRef) -> Namespace:
    """Move a namespace to a user, unless it is theirs already."""
    if owner_of(namespace) == owner:
        return namespace
    place = _owner_place(namespace)
    return (*namespace[:place], user_label(owner), *namespace[place + 1 :])


def without_owner(namespace: Namespace) -> Namespace:
    place = _owner_place(namespace)
    return namespace[:place] + namespace[place + 1 :]


def fixed_prefix(op: ListNamespacesOp) -> Namespace:
    """Give the labels that every namespace of a listing begins with."""
    paths = (each.path for each in op.match_conditions or () if each.match_type == "prefix")
    return tuple(takewhile(lambda label: label != "*", next(paths, ())))


def select_page(namespaces: Iterable[Namespace], op: ListNamespacesOp) -> list[Namespace]:
    """Apply a listing's match conditions, depth, offset and limit."""
    conditions = op.match_conditions or ()
    found = {
        each[: op.max_depth] for each in namespaces if all(_meets(each, c) for c in conditions)
    }
    return sorted(found)[op.offset : op.offset + op.limit]


def _owner_place(namespace: Namespace) -> int:
    is_second = len(namespace) > 1 and namespace[0] == MEMORIES and not kind_of(namespace[:2])
    return 1 if is_second else 0


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    path = condition.path
    start = 0 if condition.match_type == "prefix" else max(0, len(namespace) - len(path))
    part = namespace[start : start + len(path)]
    return len(part) == len(path) and all(p in ("*", n) for p, n in zip(path, part, strict=True))
