"""People writing on both fake platforms, in DMs and in threads."""

import asyncio
import re
from dataclasses import dataclass, field
from random import Random
from typing import Any

from benchmarks.chaos.judge import Post
from benchmarks.chaos.script import Kind, Question, Trouble
from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack

PEOPLE, CHANNELS = 10, 3  # on each platform; each person has a DM, and a thread going
NEW_THREAD, SAME_AGAIN, REPEATED, LATE = 0.1, 0.3, 0.1, 0.02  # chances, for each message
LATEST_SECONDS = 10
SETS, LONGEST_DELAY_SECONDS = 0.12, 30  # the chance that a message sets a reminder or a routine
APOLOGY = re.compile(r"\A\*Sorry[^*]*\*\s*")


@dataclass
class Conversation:
    fake: FakeSlack | FakeDiscord
    user: str
    channel: str
    is_direct: bool
    root: Any = None  # of its present thread

    @property
    def name(self) -> str:
        return self.channel if self.is_direct else self.root.key


@dataclass
class Traffic:
    slack: FakeSlack
    discord: FakeDiscord
    random: Random
    questions: list[Question] = field(default_factory=list)
    repeated: int = 0

    def __post_init__(self) -> None:
        self._conversations: list[Conversation] = []
        self._numbers: dict[str, int] = {}  # by the key of the question's message
        self._delayed: list[asyncio.Task[None]] = []

    async def prepare(self) -> None:
        for fake in (self.slack, self.discord):
            channels = [await fake.add_channel(f"room-{number}") for number in range(CHANNELS)]
            for number in range(PEOPLE):
                user = fake.add_user(f"Person{number}")
                self._conversations += [
                    Conversation(fake, user, fake.dm(user), is_direct=True),
                    Conversation(fake, user, channels[number % CHANNELS], is_direct=False),
                ]

    async def write(self, messages: int, rate: float) -> None:
        """Open every DM, and then write in bursts until there are so many questions."""
        for place in self._conversations:
            if place.is_direct:
                await self._ask(place, Kind.SHORT, Trouble.NONE)
        random, place = self.random, self._conversations[0]
        while len(self.questions) < messages:
            if random.random() > SAME_AGAIN:
                place = random.choice(self._conversations)
            [kind] = random.choices(list(Kind), [each.share for each in Kind])
            [trouble] = random.choices(list(Trouble), [each.value for each in Trouble])
            if random.random() < NEW_THREAD:
                place.root = None
            is_late = random.random() < LATE and place.fake is self.slack
            delay = random.uniform(0, LATEST_SECONDS)
            later: dict[str, Any] = {}
            if random.random() < SETS and trouble is not Trouble.ERROR_FOR_EVER:
                later["sets"] = random.choice(["reminder", "routine"])
                later["delay"] = random.randint(2, LONGEST_DELAY_SECONDS)
            message = await self._ask(place, kind, trouble, **later)
            if is_late:
                self.questions[-1].is_late = True
                self.slack.delivery.hold(message.events, delay)
            if random.random() < REPEATED:
                self._delayed.append(asyncio.create_task(self._repeat(place, message, delay)))
            await asyncio.sleep(random.expovariate(rate))
        await asyncio.gather(*self._delayed)

    async def ask_at_length(self, random: Random) -> Question:
        await self._ask(random.choice(self._conversations), Kind.LONG, Trouble.NONE)
        return self.questions[-1]

    async def ask_as_strangers(self) -> None:
        """Have someone new write a first DM on each platform."""
        for fake in (self.slack, self.discord):
            user = fake.add_user(f"Stranger{len(self.questions)}")
            place = Conversation(fake, user, fake.dm(user), is_direct=True)
            await self._ask(place, Kind.SHORT, Trouble.NONE)

    def posts(self) -> list[Post]:
        return [
            Post(
                int(post.key.replace(".", "")),
                APOLOGY.sub("", post.text),
                self._under(post),
                post.streaming,
            )
            for fake in (self.slack, self.discord)
            for post in fake.bot_messages()
        ]

    def _under(self, post: Any) -> int | None:
        if tag := getattr(post, "metadata", None):
            return self._numbers.get(tag["event_payload"]["question"])
        return self._numbers.get(getattr(post, "question", ""))

    async def _ask(self, place: Conversation, kind: Kind, trouble: Trouble, **later: Any) -> Any:
        question = Question(len(self.questions), "", kind, trouble, asker=place.user, **later)
        self.questions.append(question)
        message = await place.fake.say(
            place.user, place.channel, question.text, place.root, mention=not place.is_direct
        )
        if not place.is_direct:
            place.root = place.root or message
        question.conversation, self._numbers[message.key] = place.name, question.number
        return message

    async def _repeat(self, place: Conversation, message: Any, delay: float) -> None:
        await asyncio.sleep(delay)
        await place.fake.redeliver(message)
        self.repeated += 1
