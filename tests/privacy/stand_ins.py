"""The embedder, the queue and the tools, in this process, so that a step takes milliseconds."""

import zlib

import numpy as np
from langchain_core.tools import tool

from rapport_bots.mcp.server import ListedTool

_TAKES_WORDS = {"type": "object", "properties": {"words": {"type": "string"}}}


@tool
async def look_up(words: str) -> str:
    """An operator's tool, which returns what it was given."""
    return words


class HashingEmbedder:
    name = "hashing"

    async def embed(self, texts):
        vectors = np.full((len(texts), 32), 1e-3, np.float32)
        for row, text in enumerate(texts):
            for word in set(text.lower().split()):
                code = zlib.crc32(word.strip(".?,").encode())
                vectors[row, code % 32] += 1 if code & 32 else -1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class HeldJobs:
    """Nothing runs until the story says so."""

    def __init__(self):
        self.threads = []

    async def answer(self, conn, thread):
        self.threads.append(thread)

    async def index_and_learn(self, conn):
        pass

    async def remind(self, conn, platform, reminder_id):
        pass

    async def check_rooms(self, conn, platform):
        pass


class Tracker:
    """An MCP server whose one tool needs approval."""

    name, fault = "tracker", ""
    tools = (ListedTool("file", "File an issue.", _TAKES_WORDS, is_read_only=False),)

    def __init__(self, stage):
        self._stage = stage

    def start(self):
        pass

    async def started(self):
        pass

    async def check(self):
        pass

    async def call(self, tool, arguments):
        self._stage.checks.call(arguments["words"])
        return "Filed."
