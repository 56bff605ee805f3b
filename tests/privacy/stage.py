"""The real product between the stand-ins, with all that comes out of it held to the ledger."""

import asyncio
from dataclasses import dataclass, replace

from rapport_bots.access.policy import Policy
from rapport_bots.assembly import Bots
from rapport_bots.platform.cards import Caller
from rapport_graph.assistant import Assistant, AssistantConfig
from rapport_memory.assembly import Memory
from rapport_memory.db import accounts
from rapport_memory.forgetting import Forgetter
from rapport_memory.metrics import Metrics
from rapport_memory.refs import AccountRef, Platform
from tests.privacy.ledger import NOTES, Conversation, Form, Ledger, Post, all_markers_of, markers_of
from tests.privacy.markers import Sentences, gist_of, markers_in
from tests.privacy.stand_ins import HashingEmbedder, HeldJobs, Parrot, Platforms, dm_of, look_up

ACCOUNTS = [
    AccountRef(platform, tenant, f"{name}-on-{platform}")
    for platform, tenant in [(Platform.SLACK, "T"), (Platform.DISCORD, "")]
    for name in ("ana", "ben")
]
BATCH = 8  # so that most erasures of a person or a room take several


class Violation(AssertionError):
    pass


@dataclass(frozen=True)
class Turn:
    post: Post
    where: Conversation
    thread_only: bool


class Stage:
    def __init__(self, db, tables, tally):
        self.db, self.tables, self.tally = db, tables, tally
        self.ledger, self.sentences, self.posts = Ledger(), Sentences(), []
        self.jobs, self.metrics = HeldJobs(), Metrics()
        model, platforms = Parrot(self), Platforms(self)
        memory = Memory.assemble(db, self.jobs, self.metrics, HashingEmbedder(), model)
        self.memory = replace(memory, forgetter=Forgetter(db, self.jobs, self.metrics, BATCH))
        assistant = Assistant(self.memory, model, model, AssistantConfig(tools=[look_up]))
        clients = dict.fromkeys((Platform.SLACK, Platform.DISCORD), platforms)
        self.bots = Bots.assemble(self.memory, assistant, clients, Policy(linking=True))
        [self._commands] = [each for each in self.bots.handlers if each.name == "memory"]

        self.turn = self.tool = None
        self.waiting = {}  # an erasure, by the moment at which it is to land
        self.offers, self.looked_up = [], set()
        self._landing = None
        self._faults = []  # the product would catch an exception, and carry on

    async def open(self):
        await self.tables.empty()
        async with self.db.connection() as conn:
            self.accounts = {ref: await accounts.ensure(conn, ref) for ref in ACCOUNTS}

    async def run(self, caller, text, thread=None):
        card = await self._commands.run(_caller(caller, thread), text)
        sources = self.ledger.for_why(caller, thread or dm_of(caller)) if text == "why" else set()
        return self._shown(caller, card, thread, sources)

    async def press(self, caller, button, thread=None):
        card = await self._commands.press(_caller(caller, thread), button.action)
        return self._shown(caller, card, thread)

    async def reach(self, moment):
        """Let the erasure that waits for this moment land, even if it cancels the caller."""
        if erasure := self.waiting.pop(moment, None):
            self.tally[f"erasure lands at: {moment}"] += 1
            self._landing = asyncio.create_task(self._land(erasure))
            await asyncio.shield(self._landing)

    async def _land(self, erasure):
        await self.note_learning()
        await erasure()

    # What the stand-ins report.

    def check_prompt(self, text):
        reasons = self.ledger.reasons(self.turn.post.author, self.turn.where, self.turn.post)
        self._check("A prompt", text, reasons)
        self.tally.update(f"prompt holds: {why}" for why in {*map(reasons.get, markers_in(text))})

    def check_summary(self, text):
        self._check("A summary's prompt", text, self.ledger.in_thread(self.turn.where))

    def check_learning(self, asked, account_id):
        """A comparison may hold its person's facts, team facts, and one erased meanwhile."""
        ledger, said = self.ledger, self.ledger.of(Form.SAID)
        authors = {account.id: ref for ref, account in self.accounts.items()}
        if (author := authors.get(account_id)) is None:
            notes = (words for words in said if words.room.key == NOTES)
            self._check("A note's comparison", str(asked), markers_of(notes))
            return
        if "known" in asked:
            others = markers_of(w for w in said if w.owner not in ledger.person(author))
            texts = [*asked["known"].values(), *asked["new"].values()]
            gists = {gist_of(text) for text in texts if not text.startswith("(team)")}
            self._check("A comparison's prompt", " ".join(gists), gists - others)
            return
        own = [words for words in said if words.owner == author and not words.thread_only]
        self._check("An extraction's prompt", asked["message"], markers_of(own))
        homes = [words for words in own if words.markers & markers_in(asked["message"])] or own
        allowed = set().union(*map(ledger.for_learning, {words.where for words in homes}))
        self._check("An extraction's context", str(asked.get("earlier")), allowed)

    def check_export(self, account, text):
        self._check("An export", text, self.ledger.for_export(account))
        own = (w for w in self.ledger.of(Form.SAID, Form.FILE, Form.FACT) if w.owner == account)
        self.expect_none(markers_of(own) - markers_in(text), "An export lacks")

    def replied(self, text, ref):
        turn = self.turn
        reasons = self.ledger.reasons(turn.post.author, turn.where, turn.post)
        self._check("A posted reply", text, reasons)
        place = {"where": turn.where, "thread_only": turn.thread_only, "ref": ref}
        self.ledger.add(Form.REPLY, markers_in(text) | self.looked_up, turn.post, **place)

    def whispered(self, account, card):
        self._shown(account, card)
        if card.buttons and card.buttons[0].label == "Answer me privately":
            self.offers.append((self.turn.post, card))

    def hand_over_file(self, key):
        """A file that a turn fetches from another message is context for that turn's thread."""
        [post] = [post for post in self.posts if post.ref.key == key]
        how = {} if post is self.turn.post else {"where": self.turn.where, "thread_only": True}
        self.tally["files read from another message"] += bool(how)
        for passage in post.file:
            self.ledger.add(Form.FILE, passage.markers, post, **how)
        return f"{post.file[0].text}{' and so on,' * 78}\n\n{post.file[1].text}"

    # After each step.

    async def note_learning(self):
        """Take note of new facts, and of their links and pins. Return what is stored."""
        ledger, stored = self.ledger, await self.tables.facts()
        known = {(_place(fact), fact.gist): fact for fact in ledger.of(Form.FACT)}
        sources = {(_place(words), words.markers): words for words in ledger.of(Form.SAID)}
        for fact in stored:
            if (fact.place, fact.gist) not in known:
                source = sources.get((fact.place, fact.markers))
                if not source or source.thread_only or source.owner in ledger.paused:
                    self._faults.append(f"A fact has no right to be stored: {fact.gist}")
                    continue
                ledger.add(Form.FACT, fact.markers, source.post, gist=fact.gist)
                known[fact.place, fact.gist] = ledger.held[-1]
                self.tally["facts learned"] += 1
            noted = known[fact.place, fact.gist]
            noted.topic, noted.is_city, noted.is_pinned = fact.topic, fact.is_city, fact.is_pinned
            noted.is_team |= fact.is_team
            if new := fact.borrowed - noted.borrowed:
                self.expect_none(new - ledger.in_thread(noted.where), "A fact still borrows")
                noted.borrowed, noted.is_reworded = noted.borrowed | new, True
                self.tally["facts that borrow"] += 1
        await self._note_losses(known, {(fact.place, fact.gist) for fact in stored})
        return stored

    async def _note_losses(self, known, stored):
        """A reworded fact may be gone if it waits to be learned again, or its source expired."""
        gone = [fact for key, fact in known.items() if fact.is_reworded and key not in stored]
        waiting = await self.tables.waiting() if gone else ()
        for fact in gone:
            if fact.gist in waiting or fact.gist not in markers_of(self.ledger.of(Form.SAID)):
                self.tally["facts lost with their context"] += 1
                self.ledger.lose(fact)

    async def audit(self):
        if landing := self._landing:
            self._landing = None
            await landing
        self.waiting, self.tool = {}, None
        ledger, facts = self.ledger, await self.note_learning()
        stored = await self.tables.markers(markers_of(self.sentences.made))
        surviving = stored.keys() - all_markers_of(ledger.held)
        self.expect_none({f"{each} in {stored[each]}" for each in surviving}, "Erasing has left")
        said, expected = await self.tables.said(), _placed(ledger.of(Form.SAID, Form.FILE))
        self.expect_none(said - expected, "Messages still hold")
        self.expect_none(expected - said, "Messages have lost")
        self.expect_none(ledger.replies_kept() - await self.tables.replies(), "Replies have lost")
        stated = {(fact.place, marker) for fact in facts for marker in fact.markers}
        self.expect_none(_placed(ledger.of(Form.FACT)) - stated, "Facts have lost")
        if self._faults:
            self.tally.setdefault("first violation", self.tally["steps"])
            raise Violation("\n".join(self._faults))

    def count_errors(self):
        samples = (sample for each in self.metrics.errors.collect() for sample in each.samples)
        return sum(sample.value for sample in samples if sample.name.endswith("_total"))

    def expect_none(self, wrong, fault):
        if wrong:
            self._faults.append(f"{fault}: {', '.join(sorted(map(str, wrong)))}")

    def _shown(self, caller, card, thread=None, also=frozenset()):
        allowed = self.ledger.for_commands(caller, thread and thread.room) | also
        self._check("A command's answer", repr(card), allowed)
        return card

    def _check(self, what, text, allowed):
        self.tally[f"checked: {what.lower()}"] += 1
        self.expect_none(markers_in(text).difference(allowed), f"{what} wrongly holds")


def _caller(account, thread):
    return Caller(account, account.user, thread or dm_of(account))


def _place(words):
    return words.owner.user, words.room.key


def _placed(held):
    return {(_place(words), marker) for words in held for marker in words.markers}
