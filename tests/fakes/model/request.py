"""A request to any of the APIs, readable as if it were one to Chat Completions."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from rapport_memory.text import count_tokens


@dataclass
class Request:
    body: dict
    count_tokens: Callable[[str], int] = count_tokens
    authorization: str | None = None
    api: str = "chat"
    query: dict = field(default_factory=dict)

    @property
    def kind(self):
        if self.body.get("stream"):
            return "answer"
        return "structured" if self.schema else "plain"

    @property
    def schema(self):
        match self.body:
            case (
                {"response_format": {"json_schema": {"schema": schema}}}
                | {"text": {"format": {"schema": schema}}}
                | {"output_config": {"format": {"schema": schema}}}
                | {"generationConfig": {"responseJsonSchema": schema}}
            ):
                return schema
        return None

    @property
    def schema_name(self):
        if self.api == "chat":
            return self.body["response_format"]["json_schema"]["name"]
        return self.schema["title"]

    @property
    def messages(self):
        return list(_READERS[self.api](self.body))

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

    def having(self, key):
        """List the objects that have this key, anywhere in the body."""
        return [each for each in _objects(self.body) if key in each]


def _objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _objects(each)


def _text(message):
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part.get("text", "") for part in content)
    calls = [call["function"]["arguments"] for call in message.get("tool_calls", ())]
    return "\n".join([content, *calls])


def _call(call_id, arguments):
    call = {"id": call_id, "function": {"arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call]}


def _result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def _of_responses(body):
    for item in body["input"]:
        if item.get("type") == "function_call":
            yield _call(item["call_id"], item["arguments"])
        elif item.get("type") == "function_call_output":
            yield _result(item["call_id"], item["output"])
        elif "role" in item:
            yield item


def _of_anthropic(body):
    if "system" in body:
        yield {"role": "system", "content": body["system"]}
    for message in body["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                yield _call(block["id"], json.dumps(block["input"]))
            elif block["type"] == "tool_result":
                yield _result(block["tool_use_id"], block["content"])
            elif block["type"] == "text":
                yield {"role": message["role"], "content": [block]}


def _of_gemini(body):
    if "systemInstruction" in body:
        yield {"role": "system", "content": body["systemInstruction"]["parts"]}
    for content in body["contents"]:
        role = "assistant" if content["role"] == "model" else "user"
        for part in content["parts"]:
            if call := part.get("functionCall"):
                yield _call(call["name"], json.dumps(call.get("args", {})))
            elif result := part.get("functionResponse"):
                response = result["response"]
                yield _result(result["name"], str(response.get("output", response)))
            elif "text" in part:
                yield {"role": role, "content": [part]}


_READERS = {
    "chat": lambda body: body["messages"],
    "responses": _of_responses,
    "anthropic": _of_anthropic,
    "gemini": _of_gemini,
}
