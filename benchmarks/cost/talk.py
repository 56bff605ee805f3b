"""What is said in the benchmark, and the instant model that both designs call."""

import json
import math
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from random import Random

from benchmarks.recall.sets import read_conversations
from tests.fakes.learning import scripted_learning
from tests.fakes.model import FakeModel, Request

ANSWER_CHARACTERS, SPREAD = 450, 0.7  # the median of a log-normal length, and its sigma
SUMMARY_CHARACTERS = 700


class Talk:
    """People's messages and questions to an assistant, and passages of its answers."""

    def __init__(self, data: Path) -> None:
        *_, chat = read_conversations(data)
        is_answer = {each["text"]: "role" in each for each in chat.messages}
        self._messages = [text for text in is_answer if not is_answer[text]]
        self._messages += [each["question"] for each in chat.questions]
        self._prose = "\n\n".join(text for text in is_answer if is_answer[text]).split(" ")

    def messages(self, thread: int, count: int) -> list[str]:
        return Random(thread).sample(self._messages, count)

    def answer(self, message: str) -> str:
        """Give the same answer to the same message, whatever stands before it in the prompt."""
        random = _seeded(message.split()[-3:])
        return self._passage(random, random.lognormvariate(math.log(ANSWER_CHARACTERS), SPREAD))

    def reply(self, request: Request) -> str:
        if request.texts[0].startswith("Keep the running summary"):
            return self._passage(_seeded(request.last_line), SUMMARY_CHARACTERS)
        return self.answer(request.last_line)

    def _passage(self, random: Random, characters: float) -> str:
        start = random.randrange(len(self._prose) - 2000)
        return " ".join(self._prose[start : start + 2000])[: round(characters)].strip()


@asynccontextmanager
async def instant_model(talk: Talk) -> AsyncIterator[FakeModel]:
    async with FakeModel() as model:
        model.answer = model.plain = talk.reply
        model.structured = scripted_learning
        model.count_tokens = lambda text: len(text) // 4  # counting well would slow long prompts
        yield model


def _seeded(by: object) -> Random:
    return Random(zlib.crc32(json.dumps(by).encode()))
