"""Messages as JSON Lines: `{"id", "thread", "author", "time", "text"}`."""

from collections.abc import Callable, Iterator
from typing import Literal
from unicodedata import normalize

from pydantic import BaseModel, field_validator

from rapport_memory.errors import RapportError
from rapport_memory.refs import AccountRef, MessageRef, RoomKind
from rapport_memory.transfer.entries import Entry, MessageEntry
from rapport_memory.transfer.fields import Key, Name, Text, Timestamp, account_ref, validated
from rapport_memory.transfer.json_stream import Values
from rapport_memory.transfer.request import ImportRequest
from rapport_memory.transfer.results import Skip


class MessageLine(BaseModel):
    id: Name
    thread: Key
    author: Name
    time: Timestamp
    text: Text
    role: Literal["user", "assistant", "system", "tool"] | None = None

    @field_validator("role", mode="before")
    @classmethod
    def _in_any_case(cls, role: object) -> object:
        return role.strip().lower() or None if isinstance(role, str) else role


def read(values: Callable[[], Values], request: ImportRequest) -> Iterator[Entry]:
    """Yield an entry for each line. `values` reopens the file, which may be read twice."""
    owner_of = _owners(values, request)
    for number, line, author in _lines(values()):
        if (owner := owner_of(author)) is None:
            yield Skip.OTHER_AUTHOR
        elif line.role in ("system", "tool"):
            yield Skip.SYSTEM if line.role == "system" else Skip.TOOL
        elif not line.text.strip():
            yield Skip.EMPTY
        else:
            place = request.place(owner)
            yield MessageEntry(
                number,
                owner,
                place,
                (place.channel(), line.thread),
                MessageRef(place.channel(owner), line.id),
                line.text,
                line.time,
                from_bot=line.role == "assistant",
                was_open=place.kind is RoomKind.OPEN,
            )


def _lines(values: Values) -> Iterator[tuple[int, MessageLine, AccountRef]]:
    for number, value in values:
        line = validated(MessageLine, number, value)
        yield number, line, account_ref(number, normalize("NFC", line.author).strip())


def _owners(
    values: Callable[[], Values], request: ImportRequest
) -> Callable[[AccountRef], AccountRef | None]:
    """Decide whose each author's words become. Two authors never become one person."""
    if (user := request.user) is None:
        return lambda author: author
    authors: set[AccountRef] = set()  # two are enough to tell, beside the user
    namesakes: set[AccountRef] = set()
    for _, _, author in _lines(values()):
        if str(author).casefold() == request.user_name.casefold():
            namesakes.add(author)
        if len(authors) < 2 or author == user:
            authors.add(author)
    if len(authors) == 1:
        return lambda _: user
    if not request.is_private:
        return lambda author: author
    own = {user} & authors or namesakes
    if len(own) != 1:
        raise RapportError(
            "The file has several authors, and the person it is for is not one of them. "
            + ("Leave out --user, or name an author." if request.by_operator else "Keep only one.")
        )
    return lambda author: user if author in own else None
