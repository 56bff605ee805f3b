"""The server: its routes, its script and what it was asked."""

import asyncio
import inspect
import json
from functools import partial

from aiohttp import web

from rapport_memory.text import count_tokens
from tests.fakes.model.request import Request
from tests.fakes.model.rules import objections
from tests.fakes.model.script import (
    CUT,
    KEEP_ALIVE,
    Ending,
    Failure,
    Recorded,
    Thinking,
    Usage,
)
from tests.fakes.model.writers import WRITERS

NAME = "scripted"
APIS = tuple(WRITERS)
_ROUTES = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/{model}:{method}",
}


class FakeModel:
    def __init__(self):
        self.answer = "Noted."
        self.structured = {"facts": []}
        self.plain = "They talked."
        self.transcript = "Hello."  # or a `Failure`
        self.recordings = []  # what was sent to be transcribed: model, file name, audio, key
        self.unsupported = set()  # request fields that get a 400, such as "tools"
        self.apis = set(APIS)  # the others have no route
        self.names = {NAME}  # how its models' names begin
        self.vendor = None  # on Chat Completions: "gemini", "deepseek", "openrouter" or "groq"
        self.thinks = False  # it reasons before each answer, and wants that back with its calls
        self.window = None  # the most tokens in a prompt
        self.shortens = False  # it reads what fits the window, and does not complain
        self.cached_tokens = 0
        self.count_tokens = count_tokens  # for the usage that it reports
        self.requests = []  # those that reached the script
        self.refused = []  # those that did not

    async def __aenter__(self):
        app = web.Application(client_max_size=50 * 2**20)
        for api, route in _ROUTES.items():
            app.router.add_post(route, partial(self._handle, api))
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        self._runner = web.AppRunner(
            app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "test", "RAPPORT_MODEL": NAME}
        return self

    async def __aexit__(self, *exception):
        await self._runner.cleanup()

    def serve(self, api, name=NAME, key="test"):
        """Offer a model by this name, and return the settings that reach it through an API."""
        self.names.add(name)
        root = self.url.removesuffix("/v1")
        own = {
            "chat": {},
            "responses": {"RAPPORT_MODEL_OPTIONS": '{"use_responses_api": true}'},
            "anthropic": {
                "RAPPORT_MODEL": f"anthropic:{name}",
                "ANTHROPIC_BASE_URL": root,
                "ANTHROPIC_API_KEY": key,
            },
            "gemini": {
                "RAPPORT_MODEL": f"google_genai:{name}",
                "GOOGLE_GEMINI_BASE_URL": root,
                "GOOGLE_API_KEY": key,
            },
        }
        return self.env | {"RAPPORT_MODEL": name, "OPENAI_API_KEY": key} | own[api]

    @property
    def prompts(self):
        """The requests for answers."""
        return [request for request in self.requests if request.kind == "answer"]

    async def _transcribe(self, http):
        form = await http.post()
        file = form["file"]
        with file.file as audio:
            key = http.headers.get("Authorization")
            self.recordings.append((form["model"], file.filename, audio.read(), key))
        if file.filename.rpartition(".")[2] not in ("m4a", "mp3", "ogg", "wav", "webm", "flac"):
            return _failed(Failure(400, message="Invalid file format."), "chat")
        if isinstance(self.transcript, Failure):
            return _failed(self.transcript, "chat")
        usage = {"type": "duration", "seconds": 3}
        return web.json_response({"text": self.transcript, "usage": usage})

    async def _handle(self, api, http):
        body = await http.json()
        if api == "gemini":  # it has these two in its path
            path = http.match_info
            body |= {"model": path["model"], "stream": path["method"].startswith("stream")}
        authorization = http.headers.get("Authorization")
        request = Request(body, self.count_tokens, authorization, api, dict(http.query))
        if failure := self._refusal(request):
            self.refused.append(request)
            return _failed(failure, api)
        self.requests.append(request)
        reply = getattr(self, request.kind)
        reply = reply(request) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, Failure):
            return _failed(reply, api)
        writer = WRITERS[api](request, self.vendor)
        if isinstance(reply, Recorded):
            if reply.status != 200 or "event-stream" in reply.content_type:
                headers = {"Content-Type": reply.content_type}
                return web.Response(status=reply.status, body=reply.body.encode(), headers=headers)
            reply = writer.blocks_of(json.loads(reply.body))
        elif isinstance(reply, dict):
            reply = json.dumps(reply, ensure_ascii=False)
        return await self._write(http, writer, reply)

    def _refusal(self, request):
        if request.api not in self.apis or not request.body["model"].startswith(tuple(self.names)):
            return Failure(404)
        return next((Failure(400, message=each) for each in objections(request, self)), None)

    async def _write(self, http, writer, reply):
        request, reason, written = writer.request, "stop", ""
        is_streamed = request.kind == "answer"
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

        async def send(events):
            for event in events if is_streamed else ():
                await stream.write(_encoded(event))

        if is_streamed:
            await stream.prepare(http)
        await send(writer.opening())
        if self.thinks and is_streamed:
            await send(writer.add(writer.block(Thinking())))
        async for chunk in _chunks(reply):
            if chunk is CUT:
                http.transport.abort()
                return stream
            if chunk is KEEP_ALIVE:
                await stream.write(b": thinking\n\n")
            elif isinstance(chunk, asyncio.Event):
                await chunk.wait()
            elif isinstance(chunk, Ending):
                reason = chunk.reason
            else:
                written += chunk if isinstance(chunk, str) else ""
                await send(writer.add(chunk if isinstance(chunk, dict) else writer.block(chunk)))
        read = min(request.tokens, self.window) if self.window else request.tokens
        usage = Usage(read, request.count_tokens(written), self.cached_tokens)
        await send(list(writer.closing(reason, usage)))  # it adds a refusal, streamed or not
        return stream if is_streamed else web.json_response(writer.whole(reason, usage))


async def _chunks(reply):
    if inspect.isasyncgen(reply):
        async for chunk in reply:
            yield chunk
    else:
        for chunk in reply if isinstance(reply, list) else [reply]:
            yield chunk


def _encoded(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _failed(failure, api):
    error = {"message": failure.message, "code": failure.code}
    if api == "gemini":
        error |= {"code": failure.status, "status": failure.code or "INVALID_ARGUMENT"}
    return web.json_response({"error": error}, status=failure.status, headers=failure.headers)
