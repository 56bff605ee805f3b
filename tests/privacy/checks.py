"""All that comes out of the product, and all that it stores, held to the ledger."""

import re

from tests.privacy.markers import gist_of, markers_in
from tests.privacy.platforms import PERMALINK
from tests.privacy.words import NOTES, ORIGINALS, Form, all_markers_of, markers_of

_LINK = re.compile(rf"{re.escape(PERMALINK)}([\w-]+)")


class Violation(AssertionError):
    pass


class Checks:
    """Faults are collected until the audit, since the product would catch an exception."""

    def __init__(self, stage):
        self._stage, self._ledger, self._tables = stage, stage.ledger, stage.tables
        self._tally, self._faults = stage.tally, []

    def expect_none(self, wrong, fault):
        if wrong:
            self._faults.append(f"{fault}: {', '.join(sorted(map(str, wrong)))}")

    # What goes to the model.

    def prompt(self, text):
        reasons = self._ledger.reasons(self._stage.turn)
        self._check("A prompt", text, reasons)
        self._tally.update(f"prompt holds: {why}" for why in {*map(reasons.get, markers_in(text))})

    def summary(self, text):
        self._check("A summary's prompt", text, self._ledger.in_thread(self._stage.turn.where))

    def channel_summary(self, text):
        """It is made inside a tool's call, and only the prompt that follows can reach a reader."""
        turn = self._stage.turn
        read = markers_of(self._ledger.screened(turn)) if self._stage.step.has_changed else set()
        gone = self._ledger.erased if self._stage.step.has_erased else set()  # of the question
        self._check("A channel's summary", text, read | gone | set(self._ledger.reasons(turn)))

    def learning(self, asked, account_id):
        """A comparison may hold its person's facts, team facts, and one erased meanwhile."""
        ledger, said = self._ledger, self._ledger.of(Form.SAID)
        if self._stage.step.is_batch:
            return self._batch(asked)
        authors = {account.id: ref for ref, account in self._stage.accounts.items()}
        if (author := authors.get(account_id)) is None:
            notes = (words for words in ledger.of(Form.SAID, Form.FACT) if words.room.key == NOTES)
            return self._check("A note's comparison", str(asked), markers_of(notes))
        if "known" in asked:
            others = markers_of(w for w in said if w.owner not in ledger.person(author))
            texts = [*asked["known"].values(), *asked["new"].values()]
            gists = {gist_of(text) for text in texts if not text.startswith("(team)")}
            return self._check("A comparison's prompt", " ".join(gists), gists - others)
        own = [w for w in said if w.owner == author and not (w.thread_only or w.post.is_talk)]
        self._check("An extraction's prompt", asked["message"], markers_of(own))
        homes = [words for words in own if words.markers & markers_in(asked["message"])] or own
        allowed = set().union(*map(ledger.for_learning, {words.where for words in homes}))
        return self._check("An extraction's context", str(asked.get("earlier")), allowed)

    def _batch(self, asked):
        """A batch is one room's talk, and is compared with no fact about a person."""
        ledger, seen = self._ledger, markers_in(str(asked))
        if "known" in asked:
            personal = {fact.gist for fact in ledger.of(Form.FACT) if not fact.is_team}
            gists = set(map(gist_of, asked["known"].values()))
            return self._check("A batch's comparison", " ".join(gists), gists - personal)
        by_room = (
            markers_of(words for words in ledger.talk_in(room) if words.owner not in ledger.paused)
            for room in ledger.channels
        )
        return self._check("A batch", str(asked), max(by_room, key=lambda each: len(each & seen)))

    # What people and servers get.

    def streamed(self, text):
        self._check("A streamed reply", text, self._ledger.reasons(self._stage.turn))
        self._stage.step.shown = markers_in(text)

    def reply(self, text):
        """A stopped reply keeps what was shown, whoever reads the room now, unless it is erased."""
        ledger, turn, step = self._ledger, self._stage.turn, self._stage.step
        shown = step.shown if step.is_stopped and not step.has_erased else set()
        self._check("A posted reply", text, shown.union(ledger.reasons(turn)))
        made_up = re.match(r"[^.]*", text.rpartition("\n\n")[2])[0]  # before its first sentence
        self.expect_none(["a label"] * ("(" in made_up or "[src" in text), "The model made up")
        if not (cited := set(_LINK.findall(text))):
            return
        self._tally["links"] += len(cited)
        seen = markers_in(text)  # the model repeats all that its prompt held
        repeated = {words.post for words in ledger.of(*ORIGINALS) if words.markers & seen}
        repeated |= {each.post for each in turn.readings}
        citable = ledger.citable(turn)
        allowed = repeated if shown else repeated & citable
        # A long message can lose all of its markers, and still be recalled for its filler.
        marked = {words.post for words in ledger.of(Form.SAID) if words.markers}
        allowed |= {post for post in citable - marked if ledger.said_in(post)}
        unseen = {post for post in citable - allowed if post.ref and post.ref.key in cited}
        if len(unseen) <= len(step.cut_off):  # the prompt held only their ends
            allowed |= unseen
        self.expect_none(cited - {p.ref.key for p in allowed if p.ref}, "A reply wrongly links to")

    def notice(self, thread, text):
        """One that confirms a reminder quotes its question, or if moved, words of this thread."""
        ledger, turn = self._ledger, self._stage.turn
        allowed = ledger.for_reminders(thread.room)
        if turn and turn.where.thread == thread:
            here = (task for task in ledger.of(Form.REMINDER) if task.where == turn.where)
            allowed |= markers_of(ledger.said_in(turn.post))
            allowed |= markers_of(here).intersection(ledger.reasons(turn))
        self._check("A notice", text, allowed)

    def card(self, caller, card, thread=None, also=frozenset()):
        allowed = self._ledger.for_commands(caller, thread and thread.room) | also
        self._check("A command's answer", repr(card), allowed)

    def export(self, account, text):
        self._check("An export", text, self._ledger.for_export(account))
        own = (w for w in self._ledger.of(*ORIGINALS, Form.ITEM) if w.owner == account)
        self.expect_none(markers_of(own) - markers_in(text), "An export lacks")

    def call(self, words):
        """A server gets what was approved, once, for a room that only members read."""
        turn, step = self._stage.turn, self._stage.step
        room = turn.where.thread.room
        is_inside = self._ledger.is_inside(turn.speaker, room, room.space)
        self._check("A call to a server", words, step.approved if is_inside else ())
        step.approved = frozenset()

    # What is stored.

    async def note_learning(self):
        """Take note of new facts, and of their links and pins. Return what is stored."""
        ledger, stored = self._ledger, await self._tables.facts()
        known = {(_place(fact), fact.gist): fact for fact in ledger.of(Form.FACT)}
        sources = {(_place(words), words.markers): words for words in ledger.of(Form.SAID)}
        for fact in stored:
            if (fact.place, fact.gist) not in known:
                source = sources.get((fact.place, fact.markers))
                is_barred = not source or source.thread_only or source.owner in ledger.paused
                if is_barred or (source.post.is_talk and not fact.is_team):
                    self._faults.append(f"A fact has no right to be stored: {fact.gist}")
                    continue
                known[fact.place, fact.gist] = ledger.add(Form.FACT, fact.markers, source.post)
                self._tally["facts from talk" if source.post.is_talk else "facts learned"] += 1
            noted = known[fact.place, fact.gist]
            noted.topic, noted.is_city, noted.is_pinned = fact.topic, fact.is_city, fact.is_pinned
            noted.gist, noted.is_team = fact.gist, noted.is_team or fact.is_team
            if new := fact.borrowed - noted.borrowed:
                self.expect_none(new - markers_of(ledger.context_of(noted)), "A fact still borrows")
                ledger.borrow(noted, new)
                self._tally["facts that borrow"] += 1
        ledger.lost_topics = await self._tables.lost_facts()
        await self._note_losses(known, {(fact.place, fact.gist) for fact in stored})
        return stored

    async def _note_losses(self, known, stored):
        """A reworded fact may be gone if it waits to be learned again, or its source expired."""
        gone = [fact for key, fact in known.items() if fact.is_reworded and key not in stored]
        waiting = await self._tables.waiting() if gone else ()
        for fact in gone:
            if fact.gist in waiting or fact.gist not in markers_of(self._ledger.of(Form.SAID)):
                self._tally["facts lost with their context"] += 1
                self._ledger.lose(fact)

    async def audit(self):
        ledger, tables, facts = self._ledger, self._tables, await self.note_learning()
        await self._audit_reminders()
        stored = await tables.markers(markers_of(self._stage.sentences.made))
        held = all_markers_of(words for words in ledger.held if words.form is not Form.FETCHED)
        self.expect_none({f"{m} in {stored[m]}" for m in stored.keys() - held}, "Erasing has left")
        others = markers_of(ledger.of(Form.INSTRUCTION, Form.ITEM))
        self.expect_none(others - stored.keys(), "Instructions or items have lost")
        said, expected = await tables.said(), _placed(ledger.of(Form.SAID, Form.FILE))
        self.expect_none(said - expected, "Messages still hold")
        self.expect_none(expected - said, "Messages have lost")
        replies = await tables.replies()
        self.expect_none(ledger.replies_kept() - replies, "Replies have lost")
        may_hold = {(r.ref, marker) for r in ledger.of(Form.REPLY) for marker in r.markers}
        self.expect_none(replies - may_hold, "Replies still hold")
        stated = {(fact.place, marker) for fact in facts for marker in fact.markers}
        self.expect_none(_placed(ledger.of(Form.FACT)) - stated, "Facts have lost")
        if self._stage.has_votes:
            voters = await tables.votes()
            cast = {(who.user, ref) for who, ref, _ in ledger.votes if ref in voters}
            self.expect_none(cast ^ {(w, k) for k in voters for w in voters[k]}, "Votes differ in")
        if self._faults:
            raise Violation("\n".join(self._faults))

    async def _audit_reminders(self):
        """A new one holds its owner's words of this step, and an old one goes only with those."""
        ledger, step, stored = self._ledger, self._stage.step, await self._tables.reminders()
        for source in ledger.said_in(step.reminder_from) if step.reminder_from else ():
            if source.markers & stored.keys():
                kind = None if source.room in ledger.failing else ledger.known_kind(source.room)
                ledger.add(Form.REMINDER, source.markers, source.post, set_in=kind)
                self._tally["reminders set"] += 1
        for task in ledger.of(Form.REMINDER):
            if task.may_end and task.markers.isdisjoint(stored):
                ledger.lose(task)
            task.may_end = False
        self.expect_none(markers_of(ledger.of(Form.REMINDER)) ^ set(stored), "Reminders differ in")

    def _check(self, what, text, allowed):
        self._tally[f"checked: {what.lower()}"] += 1
        self.expect_none(markers_in(text).difference(allowed), f"{what} wrongly holds")


def _place(words):
    return words.owner.user, words.room.key


def _placed(held):
    return {(_place(words), marker) for words in held for marker in words.markers}
