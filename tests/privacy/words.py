"""What the ledger keeps track of: posts on the platforms, and the words that the bot may hold."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto

from rapport_memory.refs import AccountRef, MessageRef, RoomKind, RoomRef, ThreadRef


class Form(Enum):
    SAID = auto()  # a sentence of a person's message
    FILE = auto()
    FACT = auto()
    COPY = auto()  # a question, asked again in private or by a routine
    REPLY = auto()
    FETCHED = auto()  # read for one turn, and held only by the replies that repeat it
    INSTRUCTION = auto()
    REMINDER = auto()
    ITEM = auto()  # that another program put in the store


ORIGINALS = (Form.SAID, Form.FILE, Form.FACT)
NOTES = "#notes"  # the author and the room of a space's notes
TOP_LEVEL_TALK = -1  # a session that no turn reads


@dataclass(frozen=True)
class Sentence:
    text: str
    markers: frozenset[str]
    subject: str = ""  # set if it states a fact


@dataclass(frozen=True)
class Conversation:
    thread: ThreadRef
    session: int = 0  # raised by `/memory new`

    @classmethod
    def apart(cls, room, name):
        """Name a place for what is typed in a command, and belongs to no thread."""
        return cls(ThreadRef(room, name, name))


@dataclass(eq=False)
class Post:
    """A message as its platform has it, which forgetting does not change."""

    author: AccountRef
    where: Conversation
    ref: MessageRef | None
    sentences: list[Sentence]
    file: tuple[Sentence, ...] = ()  # a passage each
    forward: Sentence | None = None  # what it shows of someone else's
    said_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    said_in_pause: bool = False
    is_deleted: bool = False
    points_at: "Post | None" = None  # it replies to this one, for its file

    is_heard: bool = False  # the bot has stored it, now or earlier
    is_question: bool = False
    is_talk: bool = False  # stored because its channel is followed, or by an import
    is_imported: bool = False
    was_open: bool = False
    for_team: bool = False
    thread_only: bool = False
    while_paused: bool = False  # when it was stored
    is_cut: bool = False  # part of it was forgotten
    excluded_by: set[str] = field(default_factory=set)  # "author", "thread" or a forgotten marker
    is_withheld: bool = False  # whether it may be fetched is left open, so it never is
    age: int = 0  # in steps of over half the retention period
    was_spared: bool = False  # by retention, for a reminder

    @property
    def text(self):
        return " ".join(f"{sentence.text}." for sentence in self.sentences)

    @property
    def room(self):
        return self.where.thread.room

    @property
    def written_in(self):
        """A mention at the top level is answered in a thread of its own."""
        thread = self.where.thread
        return ThreadRef(thread.room, thread.channel) if thread.key == self.ref.key else thread

    @property
    def is_excluded(self):
        return bool(self.excluded_by & {"author", "thread", *markers_of(self.sentences)})


@dataclass(eq=False)
class Words:
    """Markers that the bot may hold in one place. A reply's owner is whom it answers."""

    form: Form
    markers: frozenset[str]
    post: Post  # that holds them, or that they came from
    where: Conversation
    thread_only: bool = False
    was_open: bool = False
    for_team: bool = False

    ref: MessageRef | None = None  # a reply's own
    age: int = 0  # a reply's own
    is_lasting: bool = False  # a reply to a copy goes with any change to the original
    unposted: frozenset[str] = frozenset()  # only in the tools' results that are kept with a reply
    may_lack: frozenset[str] = frozenset()  # of those: a result that was too long is cut
    call: frozenset[str] = frozenset()  # in the arguments of a call that a reply asked about
    carrier: "Words | None" = None  # the reply that repeats what was fetched

    gist: str = ""  # a fact's one marker
    topic: int = 0
    is_city: bool = False
    is_pinned: bool = False
    is_team: bool = False
    is_reworded: bool = False  # it may go with a message that its model read, and come back
    borrowed: frozenset[str] = frozenset()  # from those messages
    not_open: frozenset[str] = frozenset()  # borrowed from one that was not said in the open
    not_for_team: frozenset[str] = frozenset()

    set_in: RoomKind | None = None  # a reminder's room then
    may_end: bool = False  # a reminder that has just fired, or whose message was edited

    @property
    def owner(self):
        return self.post.author

    @property
    def room(self) -> RoomRef:
        return self.where.thread.room


@dataclass(frozen=True)
class Reading:
    """A post as a platform handed it over for one turn."""

    post: Post
    markers: frozenset[str]
    was_stored: bool


@dataclass
class Turn:
    post: Post
    where: Conversation
    thread_only: bool
    is_unprompted: bool = False  # a routine, or what follows an approval
    readings: list[Reading] = field(default_factory=list)

    @property
    def speaker(self):
        return self.post.author


def markers_of(holders):
    return {marker for holder in holders for marker in holder.markers}


def all_markers_of(held):
    return {marker for words in held for marker in words.markers | words.borrowed}
