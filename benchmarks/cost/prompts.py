"""The size of Rapport's prompts in a long thread, and how much of them a provider can cache."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from unittest.mock import patch

from langchain_core.messages import BaseMessage

from benchmarks.cost.bench import Bench
from benchmarks.cost.long_thread import LATE
from benchmarks.cost.rapport import open_rapport
from rapport_memory.models.chat import ChatModel
from rapport_memory.text import count_tokens


@dataclass
class Prompts:
    """Tokens by Rapport's estimate, but for those that the endpoint reported."""

    sizes: list[int] = field(default_factory=list)  # of each request for an answer
    repeated: int = 0  # in the prefix that each shares with the one before
    background: int = 0  # of the requests for learning and summaries
    reported: int = 0
    reported_as_cached: int = 0
    _last: str = ""

    def add(self, prompt: Sequence[BaseMessage], tools: Sequence[object]) -> None:
        text = json.dumps(tools) + _text(prompt)
        self.sizes.append(count_tokens(text))
        self.repeated += count_tokens(commonprefix([self._last, text]))  # noqa: RUF071 - no paths
        self._last = text


async def measure(bench: Bench, *, is_live: bool) -> Prompts:
    prompts, answer, complete = Prompts(), ChatModel.answer, ChatModel.complete

    async def answering(chat, prompt, account_id, show, tools=(), **options):
        prompts.add(prompt, tools)
        return await answer(chat, prompt, account_id, show, tools, **options)

    async def completing(chat, prompt, *others):
        prompts.background += count_tokens(_text(prompt))
        return await complete(chat, prompt, *others)

    with patch.multiple(ChatModel, answer=answering, complete=completing):
        async with open_rapport(bench.database(), None if is_live else bench.model.env) as rapport:
            for text in bench.talk.messages(0, LATE):
                await rapport.ask(0, text)
                await rapport.settle()
            read = rapport.metrics.registry.get_sample_value
            answers = {"purpose": "answer"}
            prompts.reported = int(read("rapport_tokens_total", answers | {"direction": "input"}))
            prompts.reported_as_cached = int(read("rapport_cached_tokens_total", answers))
    return prompts


def _text(prompt: Sequence[BaseMessage]) -> str:
    return "".join(f"\n{message.type}\n{message.text}" for message in prompt)
