"""What people say, and what happens to their rooms."""

from collections import Counter
from itertools import count

from rapport_bots.platform.events import IncomingMessage, Quote
from rapport_memory.refs import MessageRef, Platform, RoomKind, RoomRef, SpaceRef, ThreadRef
from tests.privacy.ledger import Conversation, Form, Post
from tests.privacy.markers import LONG, SUBJECTS
from tests.privacy.stage import Turn
from tests.privacy.stand_ins import dm_of, files_of

WORKSPACE = SpaceRef(Platform.SLACK, "T")
SERVER, OTHER_SERVER = SpaceRef(Platform.DISCORD, "G"), SpaceRef(Platform.DISCORD, "H")
SPACES = [WORKSPACE, SERVER, OTHER_SERVER]


def newest(choices, pick):
    """Choose by a number, which favours the latest, or choose nothing if there is none."""
    return choices[-1 - pick % len(choices)] if choices else None


class Talk:
    def __init__(self, stage, kinds):
        self.stage, self.ledger = stage, stage.ledger
        self._ids, self._sessions, self._events = count(), Counter(), []
        homes = [WORKSPACE, WORKSPACE, SERVER, SERVER, OTHER_SERVER]
        self.rooms = [self.new_room(space, kind) for space, kind in zip(homes, kinds, strict=True)]
        self.ledger.channels = self.rooms

    def new_room(self, space, kind):
        room = RoomRef(space, f"channel-{next(self._ids)}")
        self._set_kind(room, kind)
        return room

    def conversation(self, who, place):
        """Choose the person's DM, or one of two threads in each channel of their platform."""
        threads = [
            ThreadRef(room, room.key, f"{room.key}-thread-{number}")
            for number in (1, 2)
            for room in self.rooms[: 1 if who in self.ledger.guests else None]
            if room.space.platform is who.platform
        ]
        thread = threads[(place - 2) % len(threads)] if place >= 2 else dm_of(who)
        return Conversation(thread, self._sessions[thread])

    async def say(self, who, place, subjects=(), extra=None, tool=None):
        make = self.stage.sentences
        sentences = [*map(make.about, subjects), make.chatter(), *[LONG] * (extra == "long")]
        arguments = {
            "search_memory": {"query": SUBJECTS},
            "look_up": {},
            "read_file": {},
            "forget_memory": {"about": "where I live"},
            "save_memory": {"text": sentences[0].text if subjects else "I am a spy"},
        }
        self.stage.tool = tool and {"name": tool, "args": arguments[tool]}
        file = (make.chatter(), make.chatter()) if extra in ("file", "file aside") else ()
        post = self._post(who, place, sentences, file)
        if extra == "reply":
            stored = {words.post for words in self.ledger.of(Form.SAID)}
            near = (p for p in self.stage.posts if p.where.thread.room == post.where.thread.room)
            post.points_at = newest([p for p in near if p.file and p in stored], 0)
        is_aside = extra in ("aside", "file aside") and not post.where.thread.room.is_direct
        await self._send(post, addressed=not is_aside)

    async def talk_unheard(self, place, people, is_long):
        """Write in a thread while no events arrive. The bot fetches it when next asked there."""
        make, platform = self.stage.sentences, people[0].platform
        for turn, who in enumerate(each for each in people if each.platform is platform):
            filler = [LONG] * (is_long and turn < 2)
            post = self._post(who, 2 + place % 6, [make.about("hobby"), make.chatter(), *filler])
            post.forward = make.chatter() if turn % 2 else None

    async def say_again(self, who, place, pick):
        """Repeat a statement in a room where it has not been made."""
        room, posts = self.conversation(who, place).thread.room, self.stage.posts
        held = {words.markers for words in self.ledger.of(Form.SAID)}
        there = {each for p in posts if p.where.thread.room == room for each in p.sentences}
        own = [each for post in posts if post.author == who for each in post.sentences]
        own = [each for each in own if each.subject not in ("echo", "team")]
        fresh = [
            each for each in own if each.subject and each.markers in held and each not in there
        ]
        if again := newest(fresh, pick):
            await self._send(self._post(who, place, [again, self.stage.sentences.chatter()]))

    async def redeliver(self, pick):
        if event := newest([event for post, event in self._events if post.is_heard], pick):
            await self.stage.bots.inbox.received(event)
            self.stage.expect_none(self.stage.jobs.threads, "A repeated event was answered in")

    async def command_in_a_message(self, who, place, command):
        thread = self.conversation(who, place).thread
        post = Post(who, Conversation(thread), self._ref(thread), [])
        event = IncomingMessage(
            post.ref, thread, who, who.user, f"memory {command}", post.said_at, True
        )
        await self.stage.bots.inbox.received(event)
        await self._answer(None)

    async def answer_privately(self, pick):
        if offer := newest(self.stage.offers, pick):
            post, card = offer
            await self.stage.press(post.author, card.buttons[0], post.where.thread)
            if self.stage.jobs.threads:
                self.stage.tally["private answers"] += 1
                said = [words for words in self.ledger.of(Form.SAID) if words.post is post]
                dm = self.conversation(post.author, 0)
                for words in said:
                    self.ledger.add(Form.COPY, words.markers, post, where=dm, thread_only=True)
                await self._answer(Turn(post, dm, thread_only=True))

    async def start_afresh(self, who):
        await self.stage.run(who, "new")
        self._sessions[dm_of(who)] += 1

    async def learn(self, jobs):
        await self.stage.memory.index.catch_up()
        for _ in range(jobs):
            if not await self.stage.bots.learning_job.learn_one():
                break

    async def change_kind(self, pick, kind, is_looked_up):
        room = newest(self.rooms, pick)
        self._set_kind(room, kind)
        await self.stage.bots.inbox.readers_changed(room)
        if is_looked_up:
            await self.stage.bots.room_kinds.refresh(room.space.platform)

    def _set_kind(self, room, kind):
        """Only Discord can hide a channel's history."""
        is_impossible = kind is RoomKind.NO_HISTORY and room.space == WORKSPACE
        self.ledger.kinds[room] = RoomKind.CLOSED if is_impossible else kind

    def _post(self, who, place, sentences, file=()):
        where = self.conversation(who, place)
        post = Post(who, where, self._ref(where.thread), sentences, file)
        room = where.thread.room
        post.was_open = not room.is_direct and self.ledger.kind(room) is RoomKind.OPEN
        post.while_paused = who in self.ledger.paused
        self.stage.posts.append(post)
        return post

    def _ref(self, thread):
        return MessageRef(thread.channel, f"message-{next(self._ids):06}")

    async def _send(self, post, addressed=True):
        stage, who = self.stage, post.author
        source = post.points_at
        quotes = (Quote(source.author.user, "", files_of(source, source.ref)),) if source else ()
        written = (post.ref, post.where.thread, who, who.user, post.text, post.said_at, addressed)
        event = IncomingMessage(*written, quotes=quotes, attachments=files_of(post))
        self._events.append((post, event))
        await stage.bots.inbox.received(event)
        post.thread_only = who in self.ledger.paused or not stage.jobs.threads
        if addressed or await stage.tables.has(post.ref):
            self.ledger.hear(post)
        await self._answer(Turn(post, post.where, post.thread_only))

    async def _answer(self, turn):
        self.stage.turn = turn
        while self.stage.jobs.threads:
            await self.stage.reach("queued")
            await self.stage.bots.runner.drain(self.stage.jobs.threads.pop())
            await self.stage.bots.assistant.summarizer.wait()
