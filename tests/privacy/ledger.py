"""Who may read which words, and what each erasure takes: docs/privacy.md, said again in sets.

It shares no code with the product. Every sentence holds markers, made-up words that are used
nowhere else, so wherever a marker turns up the ledger can say whether it belongs there.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto

from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomKind, RoomRef, ThreadRef


class Form(Enum):
    SAID = auto()  # a sentence of a person's message
    FILE = auto()
    FACT = auto()
    COPY = auto()  # a question, asked again in private
    REPLY = auto()


ORIGINALS = (Form.SAID, Form.FILE, Form.FACT)
NOTES = "#notes"  # the author and the room of a space's notes


@dataclass(frozen=True)
class Sentence:
    text: str
    markers: frozenset[str]
    subject: str = ""  # set if it states a fact


@dataclass(frozen=True)
class Conversation:
    thread: ThreadRef
    session: int = 0  # raised by `/memory new`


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
    was_open: bool = False
    thread_only: bool = False
    while_paused: bool = False
    is_heard: bool = False  # the bot has stored it, now or earlier
    is_cut: bool = False  # part of it was forgotten
    is_deleted: bool = False
    points_at: "Post | None" = None  # it replies to this one, for its file
    age: int = 0  # in steps of over half the retention period

    @property
    def text(self):
        return " ".join(f"{sentence.text}." for sentence in self.sentences)


@dataclass(eq=False)
class Words:
    """Markers that the bot may hold in one place. A reply's owner is whom it answers."""

    form: Form
    markers: frozenset[str]
    post: Post  # that holds them, or that they came from
    where: Conversation
    thread_only: bool = False
    ref: MessageRef | None = None  # a reply's own
    age: int = 0  # a reply's own
    gist: str = ""  # a fact's one marker
    topic: int = 0
    is_city: bool = False
    is_pinned: bool = False
    is_team: bool = False
    is_reworded: bool = False  # it may go with a message that its model read, and come back
    borrowed: frozenset[str] = frozenset()  # from those messages

    @property
    def owner(self):
        return self.post.author

    @property
    def room(self):
        return self.where.thread.room


@dataclass
class Ledger:
    held: list[Words] = field(default_factory=list)
    kinds: dict[RoomRef, RoomKind] = field(default_factory=dict)
    links: dict[AccountRef, AccountRef] = field(default_factory=dict)
    paused: set[AccountRef] = field(default_factory=set)
    shares: set[tuple] = field(default_factory=set)  # for whom, space, and a gist or None for all
    listed: set[MessageRef] = field(default_factory=set)  # replies that a `forget` named
    expired: set[str] = field(default_factory=set)  # later replies may keep these
    unpaused: set[str] = field(default_factory=set)  # said at least once outside a pause
    channels: list[RoomRef] = field(default_factory=list)  # guests are in the first, and no other
    guests: set[AccountRef] = field(default_factory=set)
    failing: dict[RoomRef, type] = field(default_factory=dict)  # lookups, with the error raised
    erased: set[str] = field(default_factory=set)  # somewhere, so that replies may lose them

    def of(self, *forms):
        return [words for words in self.held if words.form in forms]

    def person(self, account):
        return {account, self.links.get(account, account)}

    # The audience rule.

    def reasons(self, speaker, where, asked):
        """Map each marker that a prompt may hold to the plainest reason why it may."""
        found, room = {}, where.thread.room
        if speaker not in self.paused:
            found |= dict.fromkeys(self._notes(speaker, room), "note")
            found |= dict.fromkeys(self._of_team(speaker, room), "team")
            found |= dict.fromkeys(self._shared(speaker, room), "shared")
            for reason in ("linked account", "own words", "own open words", "same room"):
                recalled = (w for w in self.held if self._reason(w, speaker, where) == reason)
                found |= dict.fromkeys(all_markers_of(recalled), reason)
        private = self._said_while_paused()
        found = {marker: why for marker, why in found.items() if marker not in private}
        if not self._shows_history(room):
            question = (w for w in self.of(Form.SAID, Form.FILE) if w.post is asked)
            quoted = (w for w in self.of(Form.FILE) if w.post is asked.points_at)
            return found | dict.fromkeys(markers_of([*question, *quoted]), "question alone")
        return found | dict.fromkeys(self.in_thread(where), "same thread")

    def kind(self, room):
        """Who can really read a channel."""
        return RoomKind.EXTERNAL if self.guests and room == self.channels[0] else self.kinds[room]

    def in_thread(self, where):
        return markers_of(w for w in self.held if w.where == where and w.form is not Form.FACT)

    def for_learning(self, where):
        """A fact may draw on its thread, but not on what is kept for it, even through a reply."""
        said = [words for words in self.of(Form.SAID, Form.REPLY) if words.where == where]
        kept = [w for w in self.of(*ORIGINALS) if w.where == where and w.thread_only]
        free = markers_of(words for words in self.of(*ORIGINALS) if not words.thread_only)
        return markers_of(w for w in said if not w.thread_only) - (markers_of(kept) - free)

    def for_commands(self, caller, room=None):
        """A command acts as the caller's DM, and also shows what of theirs is merely kept.

        It shows colleagues' team facts only in their own room.
        """
        dm = Conversation(ThreadRef(RoomRef.direct(caller), ""))
        return self.for_export(caller) | all_markers_of(
            w for w in self.held if self._reason(w, caller, dm) or (w.is_team and w.room == room)
        )

    def for_why(self, caller, thread):
        """`why` also shows what could be recalled for the caller, in their DM or where they are."""
        found = set()
        for where in map(Conversation, (thread, ThreadRef(RoomRef.direct(caller), ""))):
            room = where.thread.room
            found |= self._notes(caller, room) | self._of_team(caller, room)
            found |= all_markers_of(w for w in self.held if self._reason(w, caller, where))
        return found

    def for_export(self, caller):
        own = (words for words in self.held if words.owner == caller)
        return all_markers_of(w for w in own if w.form is not Form.REPLY or w.room.is_direct)

    def _reason(self, words, speaker, where):
        room = where.thread.room
        if words.thread_only:
            return None
        if words.room == room:
            return "same room" if self._shows_history(room) else None
        if words.form is Form.REPLY:
            return None
        if room.is_direct and words.owner == speaker:
            return "own words"
        if room.is_direct and words.owner == self.links.get(speaker) and words.room.is_direct:
            return "linked account"
        is_open = words.post.was_open and self._known_kind(words.room) is RoomKind.OPEN
        if words.owner == speaker and is_open and self._is_within(room, words.room.space):
            return "own open words"
        return None

    def _shared(self, speaker, room):
        return all_markers_of(
            fact
            for fact in self.of(Form.FACT)
            for whom, space, gist in self.shares
            if whom == speaker and self._is_within(room, space)
            if gist == fact.gist or (gist is None and fact.room == RoomRef.direct(speaker))
        )

    def _is_within(self, room, space):
        return room.space == space and self._known_kind(room) is not RoomKind.EXTERNAL

    def _notes(self, speaker, room):
        notes = (words for words in self.of(Form.FACT) if words.room.key == NOTES)
        return markers_of(note for note in notes if self._is_inside(speaker, room, note.room.space))

    def _of_team(self, speaker, room):
        """People's words, files and team facts from rooms that were open and still are."""
        return all_markers_of(
            words
            for words in self.of(*ORIGINALS)
            if (words.is_team or words.form is not Form.FACT) and not words.thread_only
            if words.post.was_open and self._known_kind(words.room) is RoomKind.OPEN
            if self._is_inside(speaker, room, words.room.space)
        )

    def _is_inside(self, speaker, room, space):
        """Say whether a room is known to be read by a space's full members alone."""
        is_doubtful = room.is_direct and (speaker in self.guests or room in self.failing)
        return self._is_within(room, space) and not is_doubtful

    def _known_kind(self, room):
        if room not in self.kinds:
            return RoomKind.DIRECT
        return RoomKind.EXTERNAL if room in self.failing else self.kind(room)

    def _shows_history(self, room):
        if room.is_direct or room.space.platform is Platform.SLACK:
            return True
        return room not in self.failing and self.kinds[room] is not RoomKind.NO_HISTORY

    def _said_while_paused(self):
        """These stay in their own conversation, also where a later reply has repeated them."""
        return markers_of(self.of(Form.SAID, Form.FILE)) - self.unpaused

    # What comes.

    def hear(self, post):
        post.is_heard, post.age = True, 0
        for sentence in post.sentences:
            self.add(Form.SAID, sentence.markers, post)

    def add(self, form, markers, post, **fields):
        fields = {"where": post.where, "thread_only": post.thread_only} | fields
        if form in ORIGINALS and not post.while_paused:
            self.unpaused |= markers
        self.held.append(Words(form, frozenset(markers), post, **fields))

    # What goes.

    def erase(self, is_going):
        """Take words, and from replies each marker of which no original is left."""
        before = markers_of(self.of(*ORIGINALS))
        # A fact's borrowed words are its words too, so replies may lose them with it.
        self.erased |= all_markers_of([*filter(is_going, self.of(*ORIGINALS, Form.COPY))])
        self._drop(is_going)
        lost = before - markers_of(self.of(*ORIGINALS)) - self.expired
        for reply in self.of(Form.REPLY):
            reply.markers -= lost
        self._drop(lambda words: words.markers & lost)
        for fact in self.of(Form.FACT):
            fact.borrowed -= lost

    def lose(self, fact):
        """Take a fact that went with a message which it depended on. Its own words stay."""
        self._drop(lambda words: words is fact)

    def replies_kept(self):
        """List what replies must still hold. One to a question's copy goes with any change."""
        lasting = [reply for reply in self.of(Form.REPLY) if reply.where == reply.post.where]
        lasting = [reply for reply in lasting if reply.ref not in self.listed]
        return {(reply.ref.key, each) for reply in lasting for each in reply.markers - self.erased}

    def erase_posts(self, posts):
        self.erase(lambda words: words.post in posts)

    def erase_in(self, is_inside):
        """Take words by their place, with what came from them in other places."""
        posts = {words.post for words in self.of(Form.SAID, Form.FACT) if is_inside(words)}
        self.erase(lambda words: words.post in posts or is_inside(words))

    def erase_accounts(self, accounts):
        self.erase(lambda words: words.owner in accounts)
        self.shares = {share for share in self.shares if share[0] not in accounts}
        for account in accounts:
            self.unlink(account)

    def forget_fact(self, caller, gist):
        """Take a fact in every version, and wherever its owner said it. The rest stays."""
        own = [words for words in self.of(*ORIGINALS) if words.owner in self.person(caller)]
        stated = [words for words in own if words.form is Form.FACT]
        named = [fact for fact in stated if fact.gist == gist]
        topics = {fact.topic for fact in named}
        if any(fact.is_city for fact in named):
            topics |= {fact.topic for fact in stated if fact.is_city}
        going = markers_of(fact for fact in stated if fact.topic in topics)
        for words in own:
            words.post.is_cut |= bool(words.form is Form.SAID and words.markers & going)
        self.erase(lambda words: words in own and words.markers & going)

    def edit(self, post):
        """Follow a post to its new sentences. One that was cut, or is gone, only loses words."""
        kept = markers_of(post.sentences)
        said = [words for words in self.of(Form.SAID) if words.post is post]
        is_read_anew = said and not post.is_cut
        if is_read_anew:
            for sentence in post.sentences:
                if sentence.markers.isdisjoint(markers_of(said)):
                    self.add(Form.SAID, sentence.markers, post)
            self._drop(lambda w: w.post is post and w.form is Form.FACT and w.markers <= kept)
        spoken = (Form.SAID, Form.FACT)
        self.erase(lambda w: w.post is post and w.form in spoken and not w.markers <= kept)

    def unlink(self, account):
        pair = self.person(account)
        self.links = {one: other for one, other in self.links.items() if one not in pair}
        self._drop_stale_shares()

    def grow_older(self, still_stored):
        """Take what is now past retention. Which older versions of a lasting fact stay is free."""
        for aging in {words.post for words in self.held} | set(self.of(Form.REPLY)):
            aging.age += 1
        stated = self.of(Form.FACT)
        lasting = {fact.topic for fact in stated if fact.is_pinned or fact.is_city}
        by_time = sorted(stated, key=lambda fact: fact.post.said_at)
        profiles = {fact.owner: fact for fact in by_time if fact.is_city}

        def is_due(words):
            if (words.age if words.form is Form.REPLY else words.post.age) < 2:
                return False
            if words.form is not Form.FACT:
                return True
            if words.is_pinned or words in profiles.values():
                return False
            # One that was learned late may last until it is that old itself.
            is_free = words.topic in lasting or words.post.age == 3
            return not (is_free and still_stored(words))

        before = {(w.post, marker) for w in self.of(*ORIGINALS) for marker in w.markers}
        self._drop(is_due)
        after = {(w.post, marker) for w in self.of(*ORIGINALS) for marker in w.markers}
        self.expired |= {marker for _, marker in before - after}
        for fact in self.of(Form.FACT):  # expiry takes nothing that derives from a message
            self.expired |= fact.borrowed - self.in_thread(fact.where)

    def _drop(self, is_going):
        self.held = [words for words in self.held if not is_going(words)]
        self._drop_stale_shares()

    def _drop_stale_shares(self):
        stated = self.of(Form.FACT)
        self.shares = {
            (whom, space, gist)
            for whom, space, gist in self.shares
            if gist is None or any(f.gist == gist and f.owner in self.person(whom) for f in stated)
        }


def markers_of(holders):
    return {marker for holder in holders for marker in holder.markers}


def all_markers_of(held):
    return {marker for words in held for marker in words.markers | words.borrowed}
