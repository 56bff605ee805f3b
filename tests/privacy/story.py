"""The state machine: any action at any time, with the ledger's audit after each.

A story follows from its seed alone, whatever the product does.
"""

import asyncio
from functools import partial
from random import Random

from rapport_memory.refs import RoomKind
from tests.privacy.acting import Acts
from tests.privacy.administering import Admin
from tests.privacy.controlling import Controls
from tests.privacy.erasing import Erasures
from tests.privacy.parrot import TRACKER
from tests.privacy.readers import Readers, Restarts
from tests.privacy.stage import ACCOUNTS, GUEST, ON_DISCORD, ON_SLACK
from tests.privacy.talking import DMS, OPENED, THREADS, Talk, beside, in_a_channel

SCENES_A_STORY = 16  # of about five steps each
STEP_SECONDS = 120  # then it hangs

KINDS = [RoomKind.OPEN] * 5 + [RoomKind.CLOSED, RoomKind.EXTERNAL, RoomKind.NO_HISTORY]
PICKS = [0, 0, 0, 1, 1, 2, 3, 5, 8, 13]
SUBJECTS = [
    *[(), ("hobby",), ("city",), ("city", "hobby"), ("hobby", "preference")],
    *[("echo",), ("echo", "city"), ("team", "echo"), ("team",)],
]
EXTRAS = [*[""] * 5, "long", "long", "file", "aside", "top", "top aside", "streamed", "stopped"]
READS = ["read_channel", "read_channel 0", "read_channel 1", "read_channel 2"]
DIGS = ["search_memory", "search_memory", "open_conversation"]
TOOLS = [*[None] * 8, *DIGS, *READS[:2], "look_up", "look_up", "save_memory", "forget_memory"]
WEIGHTS = {
    **dict.fromkeys(["forget_number", "forget_words", "edit", "delete"], 5),
    **dict.fromkeys(["months_pass", "forget_for_everyone", "share", "link", "resume"], 3),
    **dict.fromkeys(["open_channel", "close_channel", "become_guest", "look"], 3),
    **dict.fromkeys(["share_all", "pin", "admit_outsiders", "lookups_recover", "fire"], 2),
}


def _public(kind):
    return [name for name in vars(kind) if not name.startswith("_")]


class Scenes:
    """Each is a few steps that bear on each other, with the rest left to chance."""

    def __init__(self, story):
        self._story, self._any, self._maybe = story, story.random.choice, story.maybe
        self._step, self._act, self._say = story.step, story.act, story.say
        self._who, self._where, self._talk = story.someone, story.somewhere, story.talk

    async def talk(self):
        for _ in range(2):
            await self._say()
        await self._learn()

    async def erase(self):
        await self._say(who := self._who(), place := self._where())
        await self._learn()
        await self._erase(who, place)
        await self._step(self._talk.learn, 1)

    async def erase_during_work(self):
        who, place = self._who(), self._where()
        moment = self._any(["queued", "tool", "answer", "answer", "summary", "learning"])
        if moment == "learning":
            await self._say(who, place, self._any(SUBJECTS[1:]), "", None)
        self._story.ambush(moment, Erasures, *self._theirs_or_not(who, place))
        if moment == "learning":
            await self._step(self._talk.learn, 2)
        else:
            extra = "long" if moment == "summary" else ...
            await self._say(who, place, ..., extra, self._any(DIGS) if moment == "tool" else ...)

    async def control(self):
        who, place = self._who(), self._where()
        for _ in range(2):
            await self._act(Controls, who, place)
        await self._say(who, place)
        for _ in range(2):
            await self._act(Controls)
        if self._maybe():
            await self._act(Erasures)

    async def share_or_link(self):
        await self._say(who := self._who(), 0, self._any(SUBJECTS[1:5]), "", None)
        await self._step(self._talk.learn, 9)
        name = self._any(["share", "share_all", "link"])
        await self._act(Controls, who, place := self._any(THREADS), name)
        [*_, twin] = (each for each in ACCOUNTS if each.user[:3] == who.user[:3])
        await self._say(*((twin, 0) if name == "link" else (who, place)), (), "", "search_memory")

    async def call_into_a_thread(self):
        who, place = self._who(), self._any(THREADS)
        await self._chat_unheard(who, place, self._any(["", "long"]))
        if moment := self._any([None, "summary", "answer"]):
            self._story.ambush(moment, Erasures, self._who(who), place)
        await self._say(who, place, (), "", None)
        if not moment:
            await self._act(Erasures, self._who(who), place)
        await self._say(who, place, (), "", None)

    async def repeat_oneself(self):
        who, place, pick = self._who(), self._where(), self._any(PICKS)
        await self._act(Readers, who, place)
        await self._step(self._talk.say_again, who, place, pick)
        await self._step(self._talk.learn, 1)
        await self._step(self._talk.answer_privately, pick)
        await self._act(Erasures)
        await self._step(self._talk.redeliver, pick)

    async def work_on_a_file(self):
        """Someone else tries to open a new file, and its owner replies to it and looks for it."""
        who, place = self._who(), self._where()
        await self._say(who, place, (), self._any(["file", "file aside"]), None)
        await self._say(self._who(who), self._any([place, self._where()]), (), "", "read_file")
        await self._say(who, beside(place), (), "reply", None)
        await self._say(who, 0, (), "", "read_file")

    async def pause_for_a_while(self):
        who, place = self._who(), self._where()
        await self._act(Controls, who, place, "pause")
        await self._say(who, place, tool=None)
        if self._maybe():
            await self._say(self._who(who), in_a_channel(place), (), "top", "read_channel")
        await self._act(Controls, who, place, "resume")
        await self._say(who, place, (), "")
        await self._act(Controls, who, place, "new")
        await self._say(who, beside(place), (), "", self._any(["search_memory", "read_channel"]))

    async def ask_a_colleague(self):
        """Something is said in a channel, whose readers or settings change before or after."""
        who, source = self._who(), self._any(THREADS)
        kind = self._any([Readers, Restarts, None])
        name = kind and self._story.name_from(kind)
        if is_before := kind and self._maybe():
            await self._act(kind, who, source, name)
        await self._say(who, source, self._any(SUBJECTS[1:]), self._any(["", "", "file"]), None)
        if is_before and self._maybe(0.3):
            await self._act(Erasures, who, source, "edit")
        await self._learn()
        is_switch = kind and name.startswith("switch")
        if is_before:
            await self._act(
                *((kind, who, source, name) if is_switch else self._reopen(who, source))
            )
        elif kind:
            await self._act(kind, who, source, name)
        for _ in range(2):
            await self._say(self._who(who), self._where(), (), "", self._any([None, *DIGS]))
        if is_switch and not is_before and self._maybe(0.8):
            await self._act(Erasures, who, source, "edit")
            await self._act(kind, who, source, name)
            await self._say(self._who(who), self._where(), (), "", "search_memory")

    async def change_during_an_answer(self):
        """The source, the room itself or the asker's membership changes."""
        who, source, place = self._who(), self._any(THREADS), self._where()
        await self._say(self._who(who), source, ("team",), self._any(["", "top aside"]), None)
        tool = self._any([None, *DIGS, "read_channel", "read_channel"])
        moment = self._any(["queued", "answer", "answer", "tool" if tool else "answer"])
        self._story.ambush(moment, Readers, who, self._any([source, place]))
        await self._say(who, place, (), self._any(["", "", "streamed", "stopped"]), tool)
        if self._maybe():
            await self._act(*self._reopen(who, source))

    async def read_a_channel(self):
        who, source, place = self._who(), self._any(THREADS), self._where()
        await self._chat_unheard(who, source, self._any(["top", "top", "", "top long"]))
        if self._maybe():
            await self._act(self._any([Readers, Erasures, Restarts]), self._who(who), source)
        if self._maybe(0.3):
            await self._act(Readers, who, place, self._any(["admit_outsiders", "hide_history"]))
        if is_during := self._maybe(0.3):
            self._story.ambush("answer", Erasures, self._who(who), source)
        if self._maybe(0.3):
            await self._say(who, source, (), "top", None)
            place = OPENED
        else:
            await self._say(who, place, (), self._any(["", "", "stopped"]), self._any(READS))
        await self._say(who, self._any([place, beside(place)]), ("echo",), "", None)
        if not is_during:
            name = self._any([None, "delete", "edit", "forget_all"])
            await self._act(Erasures, self._who(who), source, name, self._any([2, 3, 4]))

    async def follow_a_channel(self):
        who, place = self._who(), self._any(THREADS)
        if self._maybe(0.3):
            await self._act(Controls, self._who(who), place, "pause")
        await self._chat_unheard(who, place, self._any(["top", ""]))
        await self._act(*self._any([(Controls, who, place, "resume"), (Erasures, who, place)]))
        if self._maybe(0.3):
            self._story.ambush("page", Erasures, self._who(who), place)
        await self._act(Admin, who, place, "follow")
        for _ in range(2):
            extra = self._any(["top aside", "aside"])
            await self._say(self._who(who), place, self._any(SUBJECTS[4:]), extra, None)
        if self._maybe(0.3):
            self._story.ambush("learning", Erasures, self._who(who), place)
        await self._act(Admin, who, place, "learn_batches")
        await self._say(self._who(who), self._where(), (), "", self._any([None, *DIGS]))
        await self._act(Erasures, self._who(who), place, self._any([None, None, "unfollow"]))
        await self._act(Admin, who, place, "learn_batches")

    async def import_a_channel(self):
        """Something happens before the first import, and between it and the second."""
        who, place = self._who(), self._any(THREADS)
        if is_paused := self._maybe(0.3):
            await self._act(Controls, self._who(who), place, "pause")
        await self._chat_unheard(who, place, self._any(["top", ""]))
        if is_paused and self._maybe():
            await self._act(Controls, who, place, "resume")
        for _ in range(2):
            await self._act(self._any([Erasures, Erasures, Readers]), self._who(who), place)
            await self._act(Admin, who, place, "import_history")
            if self._maybe():
                await self._act(Admin, who, place, "learn_batches")
            await self._say(self._who(who), self._where(), (), "", self._any([None, *DIGS]))

    async def stop_an_answer(self):
        await self._say(who := self._who(), source := self._any(THREADS), tool=None)
        self._story.ambush("answer", Erasures, who, source, pick=self._any([1, 1, 2, 3]))
        await self._say(self._who(who), self._where(), (), "stopped", self._any([None, *DIGS]))

    async def administer(self):
        who, place = self._who(), self._any(THREADS)
        await self._act(Admin, who, place, self._any(["instruct", "instruct", None]))
        await self._say(self._who(who), self._any([place, 0, self._where()]))
        await self._act(Acts, who, place, "vote")
        await self._act(Acts, who, place, "put_item")
        await self._act(Controls, self._who(who), place, self._any(["look", "export"]))
        await self._erase(who, place)

    async def set_a_reminder(self):
        who, place = self._who(), self._where()
        if is_private := self._maybe(0.4):
            await self._act(Readers, who, place, "close_channel")
        if self._maybe(0.2):
            await self._act(Acts, who, place, "remind")
        else:
            if self._maybe(0.2):
                self._story.ambush(self._any(["tool", "answer"]), Erasures, who, place)
            tool = self._any(["set_reminder", "set_routine"])
            await self._say(who, place, ..., self._any(["", "", "top"]), tool)
        if is_private:
            await self._act(Readers, who, place, self._any(["open_channel", "leave_channel"]))
        else:
            await self._act(self._any([Readers, Erasures]), who, place)
        if self._maybe():
            asker, there = self._any([who, who, self._who(who)]), self._any([place, self._where()])
            await self._say(asker, there, (), "", "move_reminder")
        if self._maybe(0.3):
            self._story.ambush("answer", self._any([Readers, Erasures]), who, place)
        await self._act(Acts, who, place, "fire", 0)
        await self._say(who, self._where(), (), "", "list_reminders")
        await self._act(Acts, who, place)

    async def approve_a_call(self):
        who, place = self._who(), self._where()
        await self._say(self._who(who), self._any(THREADS), extra="", tool=None)
        await self._say(who, place, (), self._any(["", "", "top"]), TRACKER)
        if self._maybe(0.3):  # the colleague's message, which the call may repeat
            await self._act(Erasures, who, place, self._any(["delete", "edit"]), 1)
        elif kind := self._any([None, Readers, Erasures]):
            await self._act(kind, who, place)
        await self._act(Acts, who, place, "approve")

    def _reopen(self, who, place):
        return Readers, who, place, "open_channel"

    def _theirs_or_not(self, who, place):
        return (who, place) if self._maybe() else (self._who(), self._where())

    async def _erase(self, who, place):
        await self._act(Erasures, *self._theirs_or_not(who, place))

    async def _learn(self):
        if jobs := self._any([0, 1, 1, 9]):
            await self._step(self._talk.learn, jobs)

    async def _chat_unheard(self, who, place, extra):
        people = [who, *(self._who(who) for _ in range(self._any([1, 2, 3])))]
        await self._step(self._talk.talk_unheard, place, people, extra)


SCENES = _public(Scenes)


class Story:
    def __init__(self, stage, seed, after_each):
        self._stage, self._after_each, self.told = stage, after_each, []
        self.random = Random(seed)
        self._home = self.random.choice([ON_SLACK, ON_SLACK, ON_DISCORD])  # where most happens
        self.talk = Talk(stage, self.random.choices(KINDS, k=6))
        stage.ledger.guests = {GUEST} if self.maybe(0.7) else set()

    async def tell(self, scenes=(), *, every_scene=False):
        """Leaving half of the scenes out of a story lets the others meet more often."""
        await self._stage.open()
        names = self.random.sample(SCENES, len(SCENES))
        if not every_scene:
            names = self.random.choices(scenes or names[: len(names) // 2], k=SCENES_A_STORY)
        await self.act(Admin, name="add_note")
        for name in ["talk", *names]:
            self.told.append(f"# {name}")
            await getattr(Scenes(self), name)()

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def someone(self, near=None):
        """Choose a person, on the same platform as another, or mostly on the story's."""
        if near:
            return self.random.choice(ON_SLACK if near in ON_SLACK else ON_DISCORD)
        return self.random.choice(self._home if self.maybe(0.85) else ACCOUNTS)

    def somewhere(self):
        return self.random.choice([*DMS, DMS[0], *THREADS, OPENED])

    def name_from(self, kind):
        names = _public(kind)
        return self.random.choices(names, [WEIGHTS.get(name, 1) for name in names])[0]

    async def say(self, who=None, place=None, subjects=..., extra=..., tool=...):
        given = zip((subjects, extra, tool), (SUBJECTS, EXTRAS, TOOLS), strict=True)
        how = [self.random.choice(choices) if each is ... else each for each, choices in given]
        await self.step(self.talk.say, *self._cast(who, place), *how)

    async def act(self, kind, who=None, place=None, name=None, pick=None):
        await self.step(*self._action(kind, who, place, name, pick))

    def ambush(self, moment, kind, who, place, pick=None):
        """Have an action land within the next step."""
        action, *how = self._action(kind, who, place, None, pick)
        self._note(f"at the next {moment}:", action.__name__, *how)
        self._stage.step.waiting[moment] = partial(action, *how), kind is Erasures

    async def step(self, action, *how):
        self._stage.tally.update(["steps", f"step: {action.__name__}"])
        self._note(action.__name__, *how)
        async with asyncio.timeout(STEP_SECONDS):
            await action(*how)
            await self._stage.audit()
        self._after_each()

    def _cast(self, who, place):
        return who or self.someone(), self.somewhere() if place is None else place

    def _action(self, kind, who, place, name, pick):
        action = getattr(kind(self.talk), name or self.name_from(kind))
        return action, *self._cast(who, place), self.random.choice(PICKS) if pick is None else pick

    def _note(self, *words):
        written = (repr(each) if each == "" else getattr(each, "user", each) for each in words)
        unused = self._stage.sentences.next_marker
        self.told.append(f"[{unused}] {' '.join(map(str, _users(written)))}")


def _users(words):
    return ([one.user for one in each] if isinstance(each, list) else each for each in words)
