"""A scripted chat model behind a loopback OpenAI-compatible endpoint.

Set `answer` (streamed calls), `structured` (calls with a JSON schema) or `plain` (other calls) to a
reply, or to a function from a `Request` to one, which may be async. A reply is a text, a list of
chunks (a text, or an `asyncio.Event` to wait for), a dict to send as JSON, a `ToolCall`, a
`Failure` or `CUT`, which also works as a chunk.
"""

import asyncio
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from memory.text import count_tokens

NAME = "scripted"
CUT = object()  # drop the connection


@dataclass
class ToolCall:
    name: str
    arguments: dict


@dataclass
class Failure:
    status: int
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    body: dict
    count_tokens: Callable[[str], int] = count_tokens
    authorization: str | None = None

    @property
    def kind(self):
        if self.body.get("stream"):
            return "answer"
        return "structured" if "response_format" in self.body else "plain"

    @property
    def schema_name(self):
        return self.body["response_format"]["json_schema"]["name"]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def texts(self):
        return [_text(message) for message in self.messages]

    @property
    def text(self):
        """Everything that the model can read."""
        return "\n".join(self.texts)

    @property
    def last_line(self):
        """The end of the last message: in a turn, the question."""
        return self.texts[-1].rpartition("\n")[2]

    @property
    def tool_results(self):
        return [_text(message) for message in self.messages if message["role"] == "tool"]

    @property
    def tokens(self):
        extras = [self.body[name] for name in ("tools", "response_format") if name in self.body]
        return sum(map(self.count_tokens, [self.text, *map(json.dumps, extras)]))


def in_turn(*replies):
    """Give these replies one after another, then the last one for ever."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


class FakeModel:
    def __init__(self):
        self.answer = "Noted."
        self.structured = {"facts": []}
        self.plain = "They talked."
        self.unsupported = set()  # request fields that get a 400, such as "tools"
        self.count_tokens = count_tokens  # for the usage that it reports
        self.requests = []

    async def __aenter__(self):
        app = web.Application(client_max_size=50 * 2**20)
        app.router.add_post("/v1/chat/completions", self._complete)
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

    @property
    def prompts(self):
        """The requests for answers."""
        return [request for request in self.requests if request.kind == "answer"]

    async def _complete(self, http):
        request = Request(await http.json(), self.count_tokens, http.headers.get("Authorization"))
        if not request.body["model"].startswith(NAME):
            return _failure(Failure(404))
        if self.unsupported & request.body.keys() or not _is_well_formed(request.messages):
            return _failure(Failure(400))
        self.requests.append(request)
        reply = getattr(self, request.kind)
        reply = reply(request) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, Failure):
            return _failure(reply)
        if isinstance(reply, dict):
            reply = json.dumps(reply, ensure_ascii=False)
        if request.kind == "answer":
            return await _stream(http, request, reply if isinstance(reply, list) else [reply])
        choice = {"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        return web.json_response(_envelope([choice]) | _usage(request, reply))


async def _stream(http, request, chunks):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)

    async def send(payload):
        await response.write(f"data: {json.dumps(payload)}\n\n".encode())

    written = ""
    for index, chunk in enumerate(chunks):
        if chunk is CUT:
            http.transport.abort()
            return response
        if isinstance(chunk, asyncio.Event):
            await chunk.wait()
        elif isinstance(chunk, ToolCall):
            function = {"name": chunk.name, "arguments": json.dumps(chunk.arguments)}
            call = {"index": index, "id": f"call{index}", "type": "function", "function": function}
            await send(_envelope([{"delta": {"role": "assistant", "tool_calls": [call]}}]))
        else:
            written += chunk
            await send(_envelope([{"delta": {"role": "assistant", "content": chunk}}]))
    usage = _usage(request, written) if "stream_options" in request.body else {}
    await send(_envelope([{"delta": {}, "finish_reason": "stop"}]) | usage)
    await response.write(b"data: [DONE]\n\n")
    return response


def _is_well_formed(messages):
    """Refuse what real servers refuse: a late system message, or a tool call with no result."""
    calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    results = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    return calls == results and all(message["role"] != "system" for message in messages[1:])


def _text(message):
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part.get("text", "") for part in content)
    calls = [call["function"]["arguments"] for call in message.get("tool_calls", ())]
    return "\n".join([content, *calls])


def _envelope(choices):
    return {"id": "1", "model": NAME, "choices": [{"index": 0} | choice for choice in choices]}


def _usage(request, written):
    counts = {"prompt_tokens": request.tokens, "completion_tokens": request.count_tokens(written)}
    return {"usage": counts | {"total_tokens": sum(counts.values())}}


def _failure(failure):
    body = {"error": {"message": "scripted failure"}}
    return web.json_response(body, status=failure.status, headers=failure.headers)
