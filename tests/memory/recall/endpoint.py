"""An OpenAI-compatible embedding endpoint on loopback, whose vectors count a text's words."""

import asyncio
import re
from zlib import crc32

from aiohttp import web
from aiohttp.test_utils import TestServer

from rapport_memory.models.embedder import RemoteEmbedder

KEY = "key-for-the-fake-endpoint"


class FakeEndpoint:
    def __init__(self):
        self.width = 384
        self.status = 200
        self.body = None  # sent in place of the vectors
        self.refuses = lambda text: False
        self.texts = []
        self.called = asyncio.Event()
        self.may_answer = asyncio.Event()
        self.may_answer.set()
        app = web.Application()
        app.router.add_post("/v1/embeddings", self._embed)
        self._server = TestServer(app, host="127.0.0.1")

    async def __aenter__(self):
        await self._server.start_server()
        self.url = str(self._server.make_url("/v1"))
        return self

    async def __aexit__(self, *exception):
        self.may_answer.set()
        await self._server.close()

    def embedder(self, model="words"):
        return RemoteEmbedder(model, self.url, KEY)

    async def _embed(self, request):
        texts = (await request.json())["input"]
        self.texts += texts
        self.called.set()
        await self.may_answer.wait()
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return web.json_response({"error": "wrong key"}, status=401)
        if self.status != 200:
            return web.json_response({"error": f"{KEY} {texts}"}, status=self.status)
        if len(texts) > 2048 or any(not text or self.refuses(text) for text in texts):
            return web.json_response({"error": f"cannot embed {texts}"}, status=400)
        if self.body is not None:
            return web.Response(text=self.body)
        rows = [{"index": at, "embedding": self._vector(text)} for at, text in enumerate(texts)]
        return web.json_response({"data": rows[::-1]})

    def _vector(self, text):
        vector = [0] * self.width
        for word in re.findall(r"\w+", text.lower()):
            vector[crc32(word.encode()) % self.width] += 1
        return vector
