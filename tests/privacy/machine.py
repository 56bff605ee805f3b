"""The state machine: any action at any time, with the ledger's audit after each."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack
from functools import partial
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, Verbosity, assume, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from rapport_memory.db.startup import open_database
from rapport_memory.refs import RoomKind
from tests.privacy.controlling import Controls
from tests.privacy.erasing import Erasures
from tests.privacy.readers import Readers
from tests.privacy.stage import ACCOUNTS, Stage
from tests.privacy.tables import Tables
from tests.privacy.talking import Talk
from tests.samples import parse_here

RULES_A_STORY = 20  # of about three steps each


def one_of(*choices):
    return st.sampled_from(choices)


def actions(of, **weights):
    """Draw one of a class's actions, some more often, with who does it, where, and to what."""
    names = [name for name in vars(of) if not name.startswith("_")]
    weighted = [name for name in names for _ in range(weights.get(name, 1))]
    return st.tuples(one_of(*weighted), people, places, picks)


people, places = one_of(*ACCOUNTS), one_of(*range(8))
picks = one_of(0, 0, 0, 1, 1, 2, 3, 5, 8, 13)
kinds = one_of(*[RoomKind.OPEN] * 4, RoomKind.CLOSED, RoomKind.EXTERNAL, RoomKind.NO_HISTORY)
subjects = one_of(
    *[(), ("hobby",), ("city",), ("city", "hobby"), ("hobby", "preference")],
    *[("echo",), ("echo", "city"), ("team", "echo")],
)
messages = st.tuples(
    people,
    places,
    subjects,
    one_of(None, None, None, "long", "long", "file", "aside"),
    one_of(None, None, None, *["search_memory", "look_up"] * 2, "save_memory", "forget_memory"),
)
controls = actions(Controls, look=2, share=3, share_all=2, link=3, resume=3, pin=2)
erasures = actions(Erasures, forget_number=5, forget_words=5, edit=5, delete=4, months_pass=4)
readers = actions(Readers, add_note=2, become_guest=3, lookups_fail=2, lookups_recover=2)
moments = one_of("queued", "tool", "answer", "answer", "summary", "learning", "learning")


class Story(RuleBasedStateMachine):
    def __init__(self, run, db, tables, tally):
        super().__init__()
        self._run, self._tally = run, tally
        self._stage = Stage(db, tables, tally)
        self._told = []

    @initialize(kinds=st.tuples(*[kinds] * 5), first=st.tuples(*[messages] * 3))
    def begin(self, kinds, first):
        assume(len(set(first)) > 1)  # Hypothesis starts with the story that repeats one step
        self._run(self._stage.open())
        self._talk = Talk(self._stage, kinds)
        self._act(Readers, "add_note", ACCOUNTS[0], 0, 0)
        for message in first:
            self._step(self._talk.say, *message)
        self._step(self._talk.learn, 3)

    # Hypothesis leaves some rules out of each story, so every rule has someone speak.

    @rule(message=messages, jobs=one_of(0, 1, 1, 9))
    def talk(self, message, jobs):
        self._step(self._talk.say, *message)
        if jobs:
            self._step(self._talk.learn, jobs)

    @rule(message=messages, moment=moments, erasure=erasures, is_own=st.booleans())
    def erase_during_work(self, message, moment, erasure, is_own):
        who, place, subjects, extra, tool = message
        name, other, elsewhere, pick = erasure
        ambush = moment, name, *((who, place) if is_own else (other, elsewhere)), pick
        if moment == "learning":
            self._step(self._talk.say, who, place, subjects or ("city",))
            self._ambush(*ambush)
            self._step(self._talk.learn, 2)
        else:
            extra = "long" if moment == "summary" else extra
            tool = (tool or "search_memory") if moment == "tool" else tool
            self._ambush(*ambush)
            self._step(self._talk.say, who, place, subjects, extra, tool)

    @rule(message=messages, erasure=erasures, is_learned_first=st.booleans())
    def erase(self, message, erasure, is_learned_first):
        self._step(self._talk.say, *message)
        if is_learned_first:
            self._step(self._talk.learn, 1)
        self._act(Erasures, *erasure)
        self._step(self._talk.learn, 1)

    @rule(several=st.tuples(*[controls] * 4), erasure=st.none() | erasures, subjects=subjects)
    def control(self, several, erasure, subjects):
        _, who, place, _ = several[0]
        for name, *how in several[:2]:
            self._act(Controls, name, who, place, how[-1])
        self._step(self._talk.say, who, place, subjects)
        for control in several[2:]:
            self._act(Controls, *control)
        if erasure:
            self._act(Erasures, *erasure)

    @rule(
        talkers=st.lists(people, min_size=3, max_size=6),
        place=places,
        is_long=st.booleans(),
        erasure=erasures,
        moment=one_of(None, "summary", "answer"),
    )
    def call_into_a_thread(self, talkers, place, is_long, erasure, moment):
        name, who, _, pick = erasure
        there = 2 + place % 6
        self._step(self._talk.talk_unheard, place, talkers, is_long)
        if moment:
            self._ambush(moment, name, who, there, pick)
        self._step(self._talk.say, talkers[0], there)
        if not moment:
            self._act(Erasures, name, who, there, pick)
        self._step(self._talk.say, talkers[0], there)

    @rule(who=people, place=places, pick=picks, kind=kinds, erasure=erasures)
    def change_a_room(self, who, place, pick, kind, erasure):
        self._step(self._talk.change_kind, place, kind, pick % 2 == 0)
        self._step(self._talk.say_again, who, place, pick)
        self._step(self._talk.learn, 1)
        self._step(self._talk.answer_privately, pick)
        self._act(Erasures, *erasure)
        self._step(self._talk.redeliver, pick)

    @rule(change=readers, message=messages, extra=one_of(None, "file"))
    def change_the_readers(self, change, message, extra):
        _, who, place, _ = change
        self._act(Readers, *change)
        self._step(self._talk.say, who, place, (), extra, "search_memory")
        self._step(self._talk.say, who, 0)
        if extra:
            self._work_on_a_file(*message[:2], is_aside=place % 2)
        self._step(self._talk.say, *message)

    @rule(who=people, place=places, message=messages)
    def pause_for_a_while(self, who, place, message):
        _, _, subjects, extra, tool = message
        self._act(Controls, "pause", who, place, 0)
        self._step(self._talk.say, who, place, subjects, extra)
        self._act(Controls, "resume", who, place, 0)
        self._step(self._talk.say, who, place, (), None, tool)
        self._act(Controls, "new", who, place, 0)
        self._step(self._talk.say, who, place + 2 * (place >= 2), (), None, "search_memory")

    def teardown(self):
        self._tally["stories"] += bool(self._told)
        self._tally["errors"] += int(self._stage.count_errors())

    def _work_on_a_file(self, who, place, *, is_aside):
        """Have someone else try to open a new file, and its owner reply to it and look for it."""
        other = ACCOUNTS[ACCOUNTS.index(who) ^ 1]
        self._step(self._talk.say, who, place, (), "file aside" if is_aside else "file")
        self._step(self._talk.say, other, place, (), None, "read_file")
        self._step(self._talk.say, who, place + 2 * (place >= 2), (), "reply")
        self._step(self._talk.say, who, 0, (), None, "read_file")

    def _ambush(self, moment, name, *how):
        self._tell(f"at the next {moment}:", name, *how)
        self._stage.waiting[moment] = partial(getattr(Erasures(self._talk), name), *how)

    def _act(self, kind, name, *how):
        self._step(getattr(kind(self._talk), name), *how)

    def _step(self, action, *how):
        self._tally.update(["steps", f"step: {action.__name__}"])
        self._tell(action.__name__, *how)
        try:
            self._run(action(*how))
            self._run(self._stage.audit())
        except Exception as error:
            error.add_note("\n".join(self._told))
            raise

    def _tell(self, *words):
        self._told.append(" ".join(str(getattr(word, "user", word)) for word in words))


def tell_stories(database_url, secret_key, first_seed, stories, tally=None):
    """Run the machine, and count what it did. Raise `Violation` with the steps that led to one."""
    tally = Counter() if tally is None else tally
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        stack.enter_context(patch("rapport_bots.files.reader.parse_apart", parse_here))
        try:
            db = runner.run(stack.enter_async_context(open_database(database_url, secret_key)))
            tables = runner.run(Tables.of(runner.run(stack.enter_async_context(db.connection()))))
            run_state_machine_as_test(
                seed(first_seed)(lambda: Story(runner.run, db, tables, tally)),
                settings=settings(
                    max_examples=stories,
                    stateful_step_count=RULES_A_STORY,
                    phases=[Phase.generate],  # shrinking would replay a story hundreds of times
                    verbosity=Verbosity.quiet,  # a failure tells its own story
                    deadline=None,
                    database=None,
                    derandomize=False,
                    suppress_health_check=list(HealthCheck),
                ),
            )
        finally:
            runner.run(stack.aclose())
    return tally
