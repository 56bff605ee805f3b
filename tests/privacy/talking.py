"""What people say."""

from collections import Counter
from itertools import count

from rapport_bots.platform.events import IncomingMessage, Quote
from rapport_memory.refs import MessageRef, Platform, RoomKind, RoomRef, SpaceRef, ThreadRef
from tests.privacy.markers import LONG, SUBJECTS
from tests.privacy.platforms import dm_of, files_of
from tests.privacy.words import TOP_LEVEL_TALK, Conversation, Form, Post, Turn

WORKSPACE = SpaceRef(Platform.SLACK, "T")
SERVER, OTHER_SERVER = SpaceRef(Platform.DISCORD, "G"), SpaceRef(Platform.DISCORD, "H")
HOMES = [WORKSPACE, WORKSPACE, WORKSPACE, SERVER, SERVER, OTHER_SERVER]  # of the channels

# A place is a number: the speaker's DM, one of two threads in each of their platform's three
# channels, or the thread that a mention at a top level opened last.
DMS, THREADS, OPENED = range(2), range(2, 8), 8


def newest(choices, pick):
    """Choose by a number, which favours the latest, or choose nothing if there is none."""
    return choices[-1 - pick % len(choices)] if choices else None


def in_a_channel(place):
    return THREADS[(place - THREADS.start) % len(THREADS)]


def beside(place):
    """Name the other thread of the same channel."""
    return place if place in DMS else in_a_channel(place + 3)


class Talk:
    def __init__(self, stage, kinds):
        self.stage, self.ledger = stage, stage.ledger
        self._ids, self._events, self._opened = count(), [], []
        self.sessions, self.deletions = Counter(), Counter()  # of DMs, and of threads
        self.ledger.channels = list(map(self.new_room, HOMES, kinds))

    def new_room(self, space, kind):
        room = RoomRef(space, f"channel-{next(self._ids)}")
        self.set_kind(room, kind)
        return room

    def set_kind(self, room, kind):
        """Only Discord can hide a channel's history."""
        is_impossible = kind is RoomKind.NO_HISTORY and room.space == WORKSPACE
        self.ledger.kinds[room] = RoomKind.CLOSED if is_impossible else kind

    def channel(self, who, place):
        """Choose a channel that someone can write in, or could."""
        rooms = self._rooms_of(who)
        return rooms[(in_a_channel(place) - THREADS.start) % len(rooms)]

    def conversation(self, who, place):
        if place in DMS:
            return Conversation(dm_of(who), self.sessions[dm_of(who)])
        opened = [thread for thread in self._opened if thread.room in self._rooms_of(who)]
        if place == OPENED and opened:
            return Conversation(opened[-1])
        room, number = self.channel(who, place), (in_a_channel(place) - THREADS.start) // 3
        key = f"{room.key}-thread-{number}-{self.deletions[room]}"
        return Conversation(ThreadRef(room, room.key, key))

    async def say(self, who, place, subjects=(), extra="", tool=None):
        """`extra` has any of: long, file, reply, aside, top, streamed and stopped."""
        make, step = self.stage.sentences, self.stage.step
        sentences = [*map(make.about, subjects), make.chatter(), *[LONG] * ("long" in extra)]
        file = (make.chatter(), make.chatter()) if "file" in extra else ()
        is_aside = "aside" in extra and (place not in DMS or "top" in extra)
        post = self._post(who, place, sentences, file, "top" in extra, not is_aside)
        if "reply" in extra:
            stored = {words.post for words in self.ledger.of(Form.SAID)}
            near = (p for p in self.ledger.posts if p.room == post.room and p.is_question)
            post.points_at = newest([p for p in near if p.file and p in stored], 0)
        step.calls = self._calls(tool, post) if tool else []
        step.stops = "stopped" in extra and tool != "set_reminder"
        step.streams = step.stops or "streamed" in extra
        await self._send(post, addressed=not is_aside)

    async def talk_unheard(self, place, people, extra=""):
        """Write while no events arrive. Only a fetch brings it."""
        make, ledger, first = self.stage.sentences, self.ledger, people[0]
        room = self.channel(first, place)
        for turn, who in enumerate(each for each in people if room in self._rooms_of(each)):
            subject = ("hobby", "team", "echo")[turn % 3]
            filler = [LONG] * ("long" in extra and turn < 2)
            sentences = [make.about(subject), make.chatter(), *filler]
            post = self._post(first, in_a_channel(place), sentences, (), "top" in extra, False)
            post.author, post.said_in_pause = who, who in ledger.paused
            post.forward = make.chatter() if turn % 2 else None

    async def say_again(self, who, place, pick):
        """Repeat a statement in a room where it has not been made."""
        room, posts = self.conversation(who, place).thread.room, self.ledger.posts
        held = {words.markers for words in self.ledger.of(Form.SAID)}
        there = {each for post in posts if post.room == room for each in post.sentences}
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
            self.stage.checks.expect_none(self.stage.jobs.threads, "A repeat was answered in")

    async def command_in_a_message(self, who, place, command):
        thread = self.conversation(who, place).thread
        post = Post(who, Conversation(thread), self._ref(thread), [])
        event = IncomingMessage(
            post.ref, thread, who, who.user, f"memory {command}", post.said_at, True
        )
        await self.stage.bots.inbox.received(event)

    async def answer_privately(self, pick):
        if offer := newest(self.stage.offers, pick):
            post, card = offer
            await self.stage.press(post.author, card.buttons[0], post.where.thread)
            if self.stage.jobs.threads:
                self.stage.tally["private answers"] += 1
                dm = self.conversation(post.author, 0)
                for words in self.ledger.said_in(post):
                    self.ledger.add(Form.COPY, words.markers, post, where=dm, thread_only=True)
                await self.stage.answer(Turn(post, dm, thread_only=True))

    async def learn(self, jobs):
        await self.stage.memory.index.catch_up()
        for _ in range(jobs):
            if not await self.stage.bots.learning_job.learn_one():
                break

    def _rooms_of(self, who):
        channels = self.ledger.channels[: 1 if who in self.ledger.guests else None]
        return [room for room in channels if room.space.platform is who.platform]

    def _calls(self, tool, post):
        first = post.sentences[0]
        if tool in ("set_reminder", "set_routine"):
            if post.author in self.ledger.paused:
                return []
            self.stage.step.reminder_from = post
            task = {"quote": first.text, "what": first.text, "kind": tool.removeprefix("set_")}
            return [("set_reminder", task | {"in_minutes": 600, "repeat": "day"})]
        if tool == "move_reminder":
            later = {"quote": first.text, "in_minutes": 900, "repeat": "day", "number": 0}
            return [("list_reminders", {}), ("set_reminder", later)]
        if tool.startswith("read_channel"):  # by its number among its platform's, or all
            platform = post.author.platform
            rooms = [room for room in self.ledger.channels if room.space.platform is platform]
            rooms = [rooms[int(tool[-1])]] if tool[-1].isdigit() else rooms
            return [("read_channel", {"channel": room.key}) for room in rooms]
        arguments = {
            "search_memory": {"query": SUBJECTS},
            "forget_memory": {"about": "where I live"},
            "save_memory": {"text": first.text if first.subject else "I am a spy"},
        }
        return [(tool, arguments.get(tool, {}))]

    def _post(self, who, place, sentences, file=(), is_top=False, is_addressed=True):
        where = self.conversation(who, place)
        if is_top:
            room = self.channel(who, place)
            where = Conversation(ThreadRef(room, room.key), TOP_LEVEL_TALK)
        ref = self._ref(where.thread)
        if is_top and is_addressed:
            where = Conversation(ThreadRef(room, room.key, ref.key))
            self._opened.append(where.thread)
        post = Post(who, where, ref, sentences, file, said_in_pause=who in self.ledger.paused)
        self.ledger.posts.append(post)
        return post

    def _ref(self, thread):
        """A Discord thread is a channel of its own."""
        is_apart = thread.key and thread.platform is Platform.DISCORD
        key = f"message-{next(self._ids):06}"
        return MessageRef(thread.key if is_apart else thread.channel, key)

    async def _send(self, post, addressed=True):
        stage, ledger, who, room = self.stage, self.ledger, post.author, post.room
        ledger.absent.discard((who, room))
        source = post.points_at
        quotes = (Quote(source.author.user, "", files_of(source, source.ref)),) if source else ()
        kind = None if room.is_direct else ledger.kind(room)
        event = IncomingMessage(
            *(post.ref, post.written_in, who, who.user, post.text, post.said_at, addressed),
            room_kind=RoomKind.OPEN if kind is RoomKind.EXTERNAL else kind,  # none shows guests
            quotes=quotes,
            attachments=files_of(post),
        )
        self._events.append((post, event))
        await stage.bots.inbox.received(event)
        ledger.note_audience(post)
        post.is_question, post.while_paused = bool(stage.jobs.threads), post.said_in_pause
        is_followed = room in ledger.followed and room not in ledger.own_words_only
        post.is_talk = is_followed and not (post.is_question or post.while_paused)
        post.thread_only = post.while_paused or not (post.is_question or post.is_talk)
        stage.tally["talk heard"] += post.is_talk
        may_be_context = post.written_in.key and await stage.tables.has(post.ref)
        if addressed or post.is_talk or may_be_context:
            ledger.hear(post)
        await stage.answer(Turn(post, post.where, post.thread_only))
