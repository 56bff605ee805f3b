"""The real product between the stand-ins."""

import asyncio
from dataclasses import dataclass, field, replace

from rapport_bots.access.policy import Policy
from rapport_bots.assembly import Bots
from rapport_bots.mcp.catalog import Allowance, Catalog
from rapport_bots.platform.cards import Caller
from rapport_graph.assistant import Assistant, AssistantConfig
from rapport_memory.assembly import Memory
from rapport_memory.db import accounts
from rapport_memory.forgetting import Forgetter
from rapport_memory.metrics import Metrics
from rapport_memory.refs import AccountRef, Platform
from tests.privacy.checks import Checks
from tests.privacy.ledger import Ledger
from tests.privacy.markers import Sentences, markers_in
from tests.privacy.parrot import Parrot
from tests.privacy.platforms import Platforms, dm_of
from tests.privacy.stand_ins import HashingEmbedder, HeldJobs, Tracker, look_up
from tests.privacy.words import Post

PEOPLE = ("ana", "ben", "cal")
ON_SLACK = [AccountRef(Platform.SLACK, "T", f"{name}-on-slack") for name in (*PEOPLE, "gus")]
ON_DISCORD = [AccountRef(Platform.DISCORD, "", f"{name}-on-discord") for name in PEOPLE]
ACCOUNTS, GUEST = ON_SLACK + ON_DISCORD, ON_SLACK[-1]
BATCH = 8  # so that most erasures of a person or a room take several


@dataclass
class Step:
    """What is to happen within one step, and what has."""

    waiting: dict = field(default_factory=dict)  # an action, by the moment at which it is to land
    landing: asyncio.Task | None = None
    has_erased: bool = False
    has_changed: bool = False  # who reads a room
    is_batch: bool = False
    posted: asyncio.Event | None = None  # from when the model has answered; set as its turn ends

    calls: list[tuple] = field(default_factory=list)  # for the model to make: name and arguments
    kept: frozenset[str] = frozenset()  # of those, with the reply
    unshown: frozenset[str] = frozenset()  # cut from the result that the model was shown
    call: frozenset[str] = frozenset()  # in one that waits for approval
    approved: frozenset[str] = frozenset()
    labels: set[str] = field(default_factory=set)  # that the model has been shown
    cut_off: set[str] = field(default_factory=set)  # those of them that a cut parted from markers
    reminder_from: Post | None = None

    streams: bool = False
    stops: bool = False
    draft_is_saved: asyncio.Event = field(default_factory=asyncio.Event)
    shown: set[str] = field(default_factory=set)
    stop_action: str = ""
    is_stopped: bool = False


class Stage:
    def __init__(self, db, tables, tally):
        self.db, self.tables, self.tally = db, tables, tally
        self.ledger, self.sentences, self.jobs = Ledger(), Sentences(), HeldJobs()
        self.checks, self.step, self.turn = Checks(self), Step(), None
        self.offers, self.thumbs, self.has_votes = [], [], False
        model, metrics = Parrot(self), Metrics()
        memory = Memory.assemble(db, self.jobs, metrics, HashingEmbedder(), model)
        self.memory = replace(memory, forgetter=Forgetter(db, self.jobs, metrics, BATCH))
        self._assistant = Assistant(self.memory, model, model, AssistantConfig(tools=[look_up]))
        self.clients = dict.fromkeys((Platform.SLACK, Platform.DISCORD), Platforms(self))
        self.restart()

    async def open(self):
        await self.tables.empty()
        async with self.db.connection() as conn:
            self.accounts = {ref: await accounts.ensure(conn, ref) for ref in ACCOUNTS}

    def restart(self):
        """Start the product with the settings that the ledger has now."""
        limited = frozenset(room.key for room in self.ledger.own_words_only)
        self.policy = Policy(
            linking=True, team_memory=self.ledger.has_team_memory, own_words_only=limited
        )
        catalog = Catalog([Tracker(self)], (), lambda: Allowance(1, 200))
        parts = self.memory, self._assistant, self.clients, self.policy
        self.bots = Bots.assemble(*parts, catalog=catalog)
        self._handlers = {each.name: each for each in self.bots.handlers}

    async def run(self, caller, text, thread=None, *, as_admin=False, also=frozenset()):
        """Type a command, whose answer may `also` hold some markers."""
        handler = self._handlers["rapport" if as_admin else "memory"]
        card = await handler.run(_caller(caller, thread, as_admin), text)
        self.checks.card(caller, card, thread, also)
        return card

    async def press(self, caller, button, thread=None, *, as_admin=False):
        handler = self._handlers["rapport" if as_admin else "memory"]
        card = await handler.press(_caller(caller, thread, as_admin), button.action)
        self.checks.card(caller, card, thread)
        return card

    async def press_stop(self):
        if not self.step.is_stopped:
            self.step.is_stopped, turn = True, self.turn
            await self.bots.inbox.pressed(turn.speaker, turn.where.thread, self.step.stop_action)
            self.tally["answers stopped"] += 1

    async def answer(self, turn=None):
        """Work through the turns that are queued. All but `turn` are commands and notices."""
        self.turn = turn
        while self.jobs.threads:
            await self.reach("queued")
            await self.bots.runner.drain(self.jobs.threads.pop(0).id)
            if self.step.posted:
                self.step.posted.set()
            await self._assistant.summarizer.wait()
        if self.step.landing:
            await self.step.landing
        self.turn = None

    async def reach(self, moment):
        """Let the action that waits for this moment land, even if it cancels the caller."""
        if action := self.step.waiting.pop(moment, None):
            self.step.landing = asyncio.create_task(self._land(moment, *action))
            await asyncio.shield(self.step.landing)

    async def _land(self, moment, action, is_erasure):
        self.tally[f"{'erasure' if is_erasure else 'change'} lands at: {moment}"] += 1
        self.step.has_erased, self.step.has_changed = is_erasure, not is_erasure
        await self.checks.note_learning()
        post = self.turn.post if moment == "queued" and self.turn else None
        had_guests = post and self.ledger.kinds.get(post.room) and self.ledger.kind(post.room)
        await action()
        if had_guests == "external" and not is_erasure:  # no event shows them: the lookup decides
            self.ledger.note_audience(post)
            for words in self.ledger.said_in(post):
                words.was_open = post.was_open

    def replied(self, text, ref, footer):
        turn, step = self.turn, self.step
        self.checks.reply(text)
        markers = markers_in(text) | step.kept
        reply = self.ledger.add_reply(turn, markers, ref=ref, thread_only=step.is_stopped)
        reply.call, reply.unposted = step.call, markers - markers_in(text)
        reply.may_lack = step.unshown
        if footer.up:
            self.thumbs.append((turn.where.thread, ref, footer))

    async def audit(self):
        """End a step: post what it has queued, and hold every table to the ledger."""
        await self.answer()
        await self.checks.audit()
        self.step = Step()


def _caller(account, thread, is_admin):
    return Caller(account, account.user, thread or dm_of(account), is_admin)
