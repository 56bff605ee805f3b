"""Who may read which words: docs/privacy.md, said again in sets.

It shares no code with the product. Every sentence holds markers, made-up words that are used
nowhere else, so wherever a marker turns up the rule can say whether it belongs there.
"""

from dataclasses import dataclass, field

from rapport_memory.refs import AccountRef, Platform, RoomKind, RoomRef, ThreadRef
from tests.privacy.words import (
    NOTES,
    ORIGINALS,
    Conversation,
    Form,
    Words,
    all_markers_of,
    markers_of,
)

IN_THREADS = (Form.SAID, Form.FILE, Form.COPY, Form.REPLY)
RECALLED = ["same room", "own open words", "own words", "linked account", "shared", "team", "note"]


@dataclass
class Rule:
    held: list[Words] = field(default_factory=list)
    kinds: dict[RoomRef, RoomKind] = field(default_factory=dict)
    channels: list[RoomRef] = field(default_factory=list)  # guests are in the first, and no other
    guests: set[AccountRef] = field(default_factory=set)
    absent: set[tuple] = field(default_factory=set)  # who has left which channel
    failing: dict[RoomRef, type] = field(default_factory=dict)  # lookups, with the error raised
    has_team_memory: bool = True
    own_words_only: set[RoomRef] = field(default_factory=set)
    links: dict[AccountRef, AccountRef] = field(default_factory=dict)
    paused: set[AccountRef] = field(default_factory=set)
    unpaused: set[str] = field(default_factory=set)  # said at least once outside a pause
    shares: set[tuple] = field(default_factory=set)  # for whom, space, and a gist or None for all

    def of(self, *forms):
        return [words for words in self.held if words.form in forms]

    def said_in(self, post):
        return [words for words in self.held if words.post is post and words.form is Form.SAID]

    def person(self, account):
        return {account, self.links.get(account, account)}

    # Rooms.

    def kind(self, room):
        """Who can really read a channel."""
        return RoomKind.EXTERNAL if self.guests and room == self.channels[0] else self.kinds[room]

    def known_kind(self, room):
        if room not in self.kinds:
            return RoomKind.DIRECT
        return RoomKind.EXTERNAL if room in self.failing else self.kind(room)

    def can_read(self, account, channel):
        if account.platform is not channel.space.platform or channel not in self.channels:
            return False
        if account in self.guests:
            return channel == self.channels[0]
        return self.kind(channel) is RoomKind.OPEN or (account, channel) not in self.absent

    def is_inside(self, speaker, room, space):
        """Say whether a room is known to be read by a space's full members alone."""
        is_doubtful = room.is_direct and (speaker in self.guests or room in self.failing)
        return bool(space.key) and self._is_within(room, space) and not is_doubtful

    def takes_part(self, room):
        return self.has_team_memory and room not in self.own_words_only

    # What a prompt may hold.

    def reasons(self, turn):
        """Map each marker that a prompt may hold to the plainest reason why it may."""
        speaker, where, room = turn.speaker, turn.where, turn.where.thread.room
        found = dict.fromkeys(markers_of(self.fetched(turn)), "fetched")
        recalled = self.recalled(speaker, where)
        if speaker in self.paused:  # they can still ask for their reminders
            tasks = markers_of(w for w in self.of(Form.REMINDER) if w.owner == speaker)
            recalled = [(words, why, markers & tasks) for words, why, markers in recalled]
        for _, why, markers in sorted(recalled, key=lambda each: -RECALLED.index(each[1])):
            found |= dict.fromkeys(markers, why)
        private = markers_of(self.of(Form.SAID, Form.FILE)) - self.unpaused
        found = {marker: why for marker, why in found.items() if marker not in private}
        found |= dict.fromkeys(self.instructions(speaker, room), "instruction")
        if room.is_direct:
            own = (w for w in self.of(Form.REMINDER) if w.owner == speaker)
            found = dict.fromkeys(markers_of(own), "own reminder") | found
        if not self._shows_history(room):
            question = (w for w in self.of(Form.SAID, Form.FILE) if w.post is turn.post)
            quoted = (w for w in self.of(Form.FILE) if w.post is turn.post.points_at)
            return found | dict.fromkeys(markers_of([*question, *quoted]), "question alone")
        has_tools = room.is_direct or self.is_inside(speaker, room, room.space)
        return found | dict.fromkeys(self.in_thread(where, with_results=has_tools), "same thread")

    def recalled(self, speaker, where):
        """List what may be recalled: the words, why, and which of their markers."""
        found = []
        for words in self.of(*ORIGINALS, Form.REPLY):
            markers = (words.markers | words.borrowed) - words.unposted
            if why := self._own_or_here(words, speaker, where.thread.room):
                is_open = why == "own open words"
                found.append((words, why, markers - words.not_open if is_open else markers))
            elif self._is_shared(words, speaker, where.thread.room):
                found.append((words, "shared", markers))
            elif why := self._of_space(words, speaker, where.thread.room):
                found.append((words, why, markers - words.not_for_team))
        return found

    def fetched(self, turn):
        """Pick, of what the platforms have handed over in a turn, what its prompt may hold."""
        room = turn.where.thread.room
        return [
            each
            for each in self.screened(turn)
            if self._may_read(turn.speaker, room, each.post.room)
        ]

    def screened(self, turn):
        """Leave out what no prompt may fetch. Nothing reports an edit of what was never stored."""
        return [
            each
            for each in turn.readings
            if self._may_fetch(each.post)
            if not each.was_stored or each.markers == markers_of(each.post.sentences)
        ]

    def citable(self, turn):
        """Pick the posts that a reply may link to."""
        heard = [words for words, _, _ in self.recalled(turn.speaker, turn.where)]
        heard += [words for words in self.of(*ORIGINALS) if words.where == turn.where]
        stored = {words.post for words in heard if words.form is not Form.REPLY}
        return stored | {each.post for each in self.fetched(turn)}

    def in_thread(self, where, *, with_results=True):
        here = [words for words in self.of(*IN_THREADS) if words.where == where]
        return {m for w in here for m in w.markers if with_results or m not in w.unposted}

    def instructions(self, speaker, room, *, is_command=False):
        """A command is answered to its caller alone, so it is enough that they are a member."""
        is_member = is_command and speaker not in self.guests
        return markers_of(
            given
            for given in self.of(Form.INSTRUCTION)
            if given.room.space == room.space
            if given.room == room
            or (
                given.room.key == NOTES and (is_member or self.is_inside(speaker, room, room.space))
            )
        )

    # What else may be shown.

    def for_learning(self, where):
        """A fact may draw on its thread, but not on what is kept for it, even through a reply."""
        said = [words for words in self.of(Form.SAID, Form.REPLY) if words.where == where]
        kept = [w for w in self.of(*ORIGINALS) if w.where == where and w.thread_only]
        free = markers_of(words for words in self.of(*ORIGINALS) if not words.thread_only)
        return markers_of(w for w in said if not w.thread_only) - (markers_of(kept) - free)

    def talk_in(self, room):
        return [words for words in self.of(Form.SAID) if words.post.is_talk and words.room == room]

    def for_commands(self, caller, room=None):
        """A command acts as the caller's DM, and also shows what of theirs is merely kept.

        It shows colleagues' team facts only in their own room.
        """
        dm = RoomRef.direct(caller)
        items = (words for words in self.of(Form.ITEM) if words.owner in self.person(caller))
        heard = (
            words
            for words in self.of(*ORIGINALS, Form.REPLY)
            if self._own_or_here(words, caller, dm) or (words.is_team and words.room == room)
        )
        return self.for_export(caller) | all_markers_of([*heard, *items])

    def for_quotes(self, caller, thread):
        """Some commands also show what could be recalled for the caller, in their DM or here."""
        places = map(Conversation, (thread, ThreadRef(RoomRef.direct(caller), "")))
        return {m for where in places for _, _, some in self.recalled(caller, where) for m in some}

    def for_export(self, caller):
        """Of replies in channels, a person gets only the calls that they were asked to approve."""
        own = [words for words in self.held if words.owner == caller]
        calls = {marker for words in own for marker in words.call & words.markers}
        stored = (words for words in own if words.form is not Form.FETCHED)
        return calls | all_markers_of(w for w in stored if w.form != Form.REPLY or w.room.is_direct)

    def for_reminders(self, room):
        """A reminder comes in its owner's DM, or where it was set if that has not become public."""
        return markers_of(
            task
            for task in self.of(Form.REMINDER)
            if room == RoomRef.direct(task.owner)
            or (
                room == task.room
                and self._shows_history(room)
                and self.can_read(task.owner, room)
                and (task.set_in, self.kind(room)) != (RoomKind.CLOSED, RoomKind.OPEN)
            )
        )

    # The rule's rows.

    def _own_or_here(self, words, speaker, room):
        if words.thread_only:
            return None
        is_own = words.owner == speaker
        if words.room == room:
            is_heard = self._shows_history(room) and (is_own or room not in self.own_words_only)
            return "same room" if is_heard else None
        if words.form is Form.REPLY:
            return None
        if room.is_direct and is_own:
            return "own words"
        if room.is_direct and words.owner == self.links.get(speaker) and words.room.is_direct:
            return "linked account"
        if is_own and not words.is_team and self._is_open(words):
            return "own open words" if self._is_within(room, words.room.space) else None
        return None

    def _is_shared(self, words, speaker, room):
        return words.form is Form.FACT and any(
            gist == words.gist or (gist is None and words.room == RoomRef.direct(speaker))
            for whom, space, gist in self.shares
            if whom == speaker and self._is_within(room, space)
        )

    def _of_space(self, words, speaker, room):
        """Notes, and people's words, files and team facts from rooms that were open and are."""
        if not self.is_inside(speaker, room, words.room.space):
            return None
        if words.room.key == NOTES:
            return "note" if words.form is Form.FACT else None
        is_teams = words.form in (Form.SAID, Form.FILE) or words.is_team
        was_given = words.for_team and not words.thread_only and self._is_open(words)
        take_part = self.takes_part(words.room) and self.takes_part(room)
        return "team" if is_teams and was_given and take_part else None

    def _may_read(self, speaker, room, channel):
        if not (self.takes_part(room) and self.takes_part(channel)):
            return False
        if channel == room:
            return self._shows_history(room)
        if room.is_direct:
            return self.can_read(speaker, channel) and channel not in self.failing
        is_open = self.known_kind(channel) is RoomKind.OPEN
        return is_open and self.is_inside(speaker, room, channel.space)

    def _may_fetch(self, post):
        if post.is_deleted or post.author in self.paused:
            return False
        if post.is_heard:
            return bool(self.said_in(post)) and not (post.is_cut or post.while_paused)
        return not (post.said_in_pause or post.is_excluded)

    def _is_open(self, words):
        return words.was_open and self.known_kind(words.room) is RoomKind.OPEN

    def _is_within(self, room, space):
        return room.space == space and self.known_kind(room) is not RoomKind.EXTERNAL

    def _shows_history(self, room):
        if room.is_direct or room.space.platform is Platform.SLACK:
            return True
        return room not in self.failing and self.kinds[room] is not RoomKind.NO_HISTORY
