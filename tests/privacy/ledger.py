"""What the bot may hold, and what each erasure takes: docs/privacy.md, said again in sets."""

from dataclasses import dataclass, field

from rapport_memory.refs import MessageRef, RoomKind, RoomRef
from tests.privacy.rule import Rule
from tests.privacy.words import ORIGINALS, Form, Post, Words, all_markers_of, markers_of

OPEN = RoomKind.OPEN
SOURCES = (*ORIGINALS, Form.FETCHED)


@dataclass
class Ledger(Rule):
    posts: list[Post] = field(default_factory=list)  # all that the platforms have
    followed: set[RoomRef] = field(default_factory=set)
    unreported: set[RoomRef] = field(default_factory=set)  # closed, and the bot was not told
    votes: set[tuple] = field(default_factory=set)  # whose, on which reply, and its room
    listed: set[MessageRef] = field(default_factory=set)  # replies that a `forget` named
    erased: set[str] = field(default_factory=set)  # somewhere, so that replies may lose them
    untraced: set[str] = field(default_factory=set)  # as by expiry, so that replies may keep them
    lost_topics: dict[str, int] = field(default_factory=dict)  # of facts to be learned again

    # What comes.

    def note_audience(self, post):
        room = post.room
        post.was_open = not room.is_direct and self.kind(room) is OPEN
        post.for_team = self.takes_part(room)

    def hear(self, post):
        post.is_heard, post.age = True, 0
        for sentence in post.sentences:
            self.add(Form.SAID, sentence.markers, post)

    def add(self, form, markers, post, **fields):
        inherited = ("where", "thread_only", "was_open", "for_team")
        fields = {name: getattr(post, name) for name in inherited} | fields
        if form is Form.FETCHED or (form in ORIGINALS and not post.while_paused):
            self.unpaused |= markers
        self.held.append(words := Words(form, frozenset(markers), post, **fields))
        return words

    def hear_as_context(self, post):
        """Take in an earlier message of the thread that a question is asked in."""
        if post.is_heard or post.is_excluded:
            return False
        post.thread_only, post.while_paused = True, post.author in self.paused
        self.hear(post)
        if post.forward:
            self.add(Form.FILE, post.forward.markers, post)
        return True

    def hear_in_backfill(self, post):
        """Take in a message of a followed channel's past. One that was only context joins it."""
        said = self.said_in(post)
        is_context = said and post.thread_only and not (post.is_question or post.while_paused)
        is_barred = post.is_excluded or post.said_in_pause or post.author in self.paused
        if post.is_deleted or post.is_cut or is_barred or (post.is_heard and not is_context):
            return False
        self.note_audience(post)
        post.is_talk, post.thread_only, post.while_paused, post.forward = True, False, False, None
        for words in said:
            words.thread_only, words.was_open, words.for_team = False, post.was_open, post.for_team
        if not said:
            self.hear(post)
        return True

    def hear_in_import(self, post):
        is_new = self.hear_in_backfill(post)
        post.is_imported |= is_new
        return is_new

    def add_reply(self, turn, markers, **fields):
        """A reply that read another channel stays in its thread."""
        read = [each for each in turn.readings if each.markers & markers]
        reasons, room = self.reasons(turn), turn.where.thread.room
        elsewhere = markers_of(each for each in read if each.post.room != room)
        is_apart = any(reasons.get(marker) == "fetched" for marker in elsewhere & markers)
        fields["thread_only"] = fields.get("thread_only") or turn.thread_only or is_apart
        fields["is_lasting"] = turn.where == turn.post.where and not turn.is_unprompted
        reply = self.add(Form.REPLY, markers, turn.post, where=turn.where, **fields)
        for each in self.screened(turn):
            for marker in sorted(each.markers & markers):
                self.add(Form.FETCHED, {marker}, each.post, carrier=reply)
                self.untraced |= {marker} - markers_of(each.post.sentences)
        return reply

    def borrow(self, fact, markers):
        """Note what a fact has from its context, and which of that had a narrower audience."""
        lenders = [words for words in self.context_of(fact) if words.form is Form.SAID]
        fact.borrowed, fact.is_reworded = fact.borrowed | markers, True
        lent, stored = markers & markers_of(lenders), self.of(*ORIGINALS)
        fact.not_open |= lent - markers_of(w for w in stored if w.was_open)
        fact.not_for_team |= lent - markers_of(w for w in stored if w.was_open and w.for_team)

    def context_of(self, fact):
        if fact.post.is_talk:
            return self.talk_in(fact.room)
        return [words for words in self.of(Form.SAID, Form.REPLY) if words.where == fact.where]

    # What goes.

    def erase(self, is_going):
        """Take words, and from replies each marker of which no source is left."""
        before = markers_of(self.of(*SOURCES))
        going = {words for words in self.held if is_going(words)}
        spoken = {(w.post, m) for w in going if w.form is Form.SAID for m in w.markers}
        changed = {words.post for words in going if words.form in (Form.SAID, Form.FETCHED)}
        for read in self.of(Form.FETCHED):
            if read.post in changed:  # replies may lose all that rests on it
                self.erased |= read.markers
                read.markers -= {marker for post, marker in spoken if post is read.post}
        # A fact's borrowed words are its words too, so replies may lose them with it.
        self.erased |= all_markers_of(w for w in going if w.form in (*ORIGINALS, Form.COPY))
        self._drop(going.__contains__)
        lost = before - markers_of(self.of(*SOURCES)) - self.untraced
        for reply in self.of(Form.REPLY):
            reply.markers -= lost
        self._drop(lambda words: words.markers & lost)
        for fact in self.of(Form.FACT):
            fact.borrowed -= lost

    def lose(self, words):
        """Take something, and nothing that repeats it: a reminder, or a fact with its context."""
        is_typed = words.form is Form.REMINDER and words.post.ref is None
        self._drop(lambda other: other is words or (is_typed and other.post is words.post))

    def replies_kept(self):
        """List what replies must still hold."""
        lasting = [r for r in self.of(Form.REPLY) if r.is_lasting and r.ref not in self.listed]
        return {(r.ref, each) for r in lasting for each in r.markers - r.may_lack - self.erased}

    def erase_posts(self, posts):
        self.erase(lambda words: words.post in posts)

    def delete(self, posts):
        """Nothing leads from an expired question to its reply, which expires in its own time."""
        expired = {post for post in posts if post.age >= 2 and not self.said_in(post)}
        self.erase(lambda w: w.post in posts and not (w.form is Form.REPLY and w.post in expired))

    def erase_in(self, is_inside):
        """Take words by their place, with what came from them in other places."""
        posts = {words.post for words in self.of(Form.SAID, Form.FACT) if is_inside(words)}
        self.erase(lambda words: words.post in posts or is_inside(words))

    def erase_accounts(self, accounts):
        self.erase(lambda words: words.owner in accounts)
        self.exclude("author", lambda post: post.author in accounts)
        self.shares = {share for share in self.shares if share[0] not in accounts}
        self.votes = {vote for vote in self.votes if vote[0] not in accounts}
        for account in accounts:
            self.unlink(account)

    def erase_space(self, space):
        self.erase_in(lambda words: words.room.space == space)
        self.shares = {share for share in self.shares if share[1] != space}
        self.followed = {room for room in self.followed if room.space != space}
        for post in self.posts:
            if post.room.space == space:
                post.excluded_by &= {"author"}

    def erase_talk(self, room):
        """Take what following kept. Only this can be fetched again."""
        posts = {words.post for words in self.talk_in(room) if not words.post.is_imported}
        self.erase_posts(posts)
        for post in posts:
            post.is_talk, post.is_heard = False, post.is_cut

    def exclude(self, why, is_meant):
        for post in filter(is_meant, self.posts):
            post.excluded_by.add(why)

    def forget_fact(self, caller, gist):
        """Take a fact in every version, and wherever its owner said it. The rest stays."""
        own = [words for words in self.of(*ORIGINALS) if words.owner in self.person(caller)]
        stated = [words for words in own if words.form is Form.FACT]
        named = [fact for fact in stated if fact.gist == gist]
        topics = {fact.topic for fact in named}
        if any(fact.is_city for fact in named):
            topics |= {fact.topic for fact in stated if fact.is_city}
        going = markers_of(fact for fact in stated if fact.topic in topics)
        going |= {gist for gist, topic in self.lost_topics.items() if topic in topics}
        self.erase(self._cut({words for words in own if words.markers & going}).__contains__)

    def forget_for_everyone(self, marker, rooms):
        """Take a marker from these rooms. Replies elsewhere keep it, and nothing traces them."""
        going = self._cut(
            {w for w in self.of(*ORIGINALS) if w.room in rooms and marker in w.markers}
        )
        going = {words for words in going if words.room in rooms}
        gone = markers_of(words for words in going if words.form in ORIGINALS)
        lost = gone - markers_of(w for w in self.of(*SOURCES) if w not in going) - self.untraced
        must_stay = {marker} - self.erased - markers_of(self.of(Form.FETCHED))
        self.untraced |= gone
        self.erase(going.__contains__)
        self.erased -= must_stay
        for reply in self.of(Form.REPLY):
            if reply.room in rooms:
                reply.markers -= lost | {marker}

    def edit(self, post):
        """Follow a post to its new sentences. One that was cut, or is gone, only loses words."""
        kept, said = markers_of(post.sentences), self.said_in(post)
        if said and not post.is_cut:  # it is read anew, and has the narrower of two audiences
            room = post.room
            is_open = room in self.unreported or (room in self.kinds and self.kind(room) is OPEN)
            post.was_open &= is_open
            post.for_team &= self.takes_part(room)
            for words in said:
                words.was_open, words.for_team = post.was_open, post.for_team
            for sentence in post.sentences:
                if sentence.markers.isdisjoint(markers_of(said)):
                    self.add(Form.SAID, sentence.markers, post)
            self._drop(lambda w: w.post is post and w.form is Form.FACT and w.markers <= kept)
        for task in self.of(Form.REMINDER):
            task.may_end |= task.post is post
        spoken = (Form.SAID, Form.FACT, Form.FETCHED)
        self.erase(lambda w: w.post is post and w.form in spoken and not w.markers <= kept)
        if said and not self.said_in(post):  # a cut one keeps the words that all sentences share
            self.add(Form.SAID, frozenset(), post)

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
        spared = {task.post for task in self.of(Form.REMINDER)}
        for post in spared:
            post.was_spared = True

        def is_due(words):
            if (words.age if words.form is Form.REPLY else words.post.age) < 2:
                return False
            if words.form in (Form.FETCHED, Form.INSTRUCTION, Form.REMINDER):
                return False
            if words.form in (Form.SAID, Form.COPY):
                return words.post not in spared
            if words.form is not Form.FACT:
                return True
            if words.is_pinned or words in profiles.values():
                return False
            # One that was learned late may last until it is that old itself.
            is_free = words.topic in lasting or words.post.age == 3 or words.post.was_spared
            return not (is_free and still_stored(words))

        before = {(w.post, marker) for w in self.of(*ORIGINALS) for marker in w.markers}
        self._drop(is_due)
        after = {(w.post, marker) for w in self.of(*ORIGINALS) for marker in w.markers}
        self.untraced |= {marker for _, marker in before - after}
        for fact in self.of(Form.FACT):  # expiry takes nothing that derives from a message
            self.untraced |= fact.borrowed - markers_of(self.context_of(fact))

    def _cut(self, going):
        """Cut sentences out of their posts. A post with none left goes with all that is its."""
        cut = {words.post for words in going if words.form is Form.SAID}
        for post in cut:
            post.is_cut = True
        emptied = {post for post in cut if going.issuperset(self.said_in(post))}
        return going | {words for words in self.held if words.post in emptied}

    def _drop(self, is_going):
        held = [words for words in self.held if not is_going(words)]
        remaining = set(held)
        said = {(words.post, words.markers) for words in held if words.form is Form.SAID}
        # Only a reply leads to what it fetched, so the later ones that repeat it are out of reach.
        orphans = [w for w in self.held if w.carrier and w.carrier not in remaining]
        self.untraced |= markers_of(orphans)
        self.held = [
            words
            for words in held
            if words not in orphans
            if words.form is not Form.REMINDER or (words.post, words.markers) in said
        ]
        self._drop_stale_shares()

    def _drop_stale_shares(self):
        stated = self.of(Form.FACT)
        self.shares = {
            (whom, space, gist)
            for whom, space, gist in self.shares
            if gist is None or any(f.gist == gist and f.owner in self.person(whom) for f in stated)
        }
