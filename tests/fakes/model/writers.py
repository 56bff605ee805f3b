"""One reply in the form of each API.

`block` turns a scripted chunk into the API's own unit, and `blocks_of` finds those units in a whole
recorded reply. `opening`, `add` and `closing` give a stream's events; `whole` is the reply that was
added so far, for a call that is not streamed.
"""

import json

from tests.fakes.model.script import SIGNATURE, Thinking, ToolCall


class Writer:
    def __init__(self, request, vendor):
        self.request, self.vendor, self.blocks = request, vendor, []
        self.name = request.body["model"]

    @property
    def call_id(self):
        return f"call{len(self.request.tool_results) + len(self.blocks)}"

    def opening(self):
        return []

    def add(self, block):
        self.blocks.append(block)
        return list(self.events(block, len(self.blocks) - 1))


class Chat(Writer):
    def block(self, chunk):
        match chunk, self.vendor:
            case ToolCall(name, arguments), _:
                function = {"name": name, "arguments": json.dumps(arguments)}
                index = sum("tool_calls" in each for each in self.blocks)
                call = {"index": index, "id": self.call_id, "type": "function"}
                if self.vendor == "gemini":
                    del call["index"]
                    call["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
                return {"tool_calls": [call | {"function": function}]}
            case Thinking(text), "openrouter":
                detail = {"type": "reasoning.text", "index": 0, "text": text}
                return {"reasoning": text, "reasoning_details": [detail | {"signature": SIGNATURE}]}
            case Thinking(text), _:
                return {"reasoning" if self.vendor == "groq" else "reasoning_content": text}
        return {"content": chunk}

    def blocks_of(self, whole):
        return [whole["choices"][0]["message"]]

    def events(self, block, index):
        yield self._envelope({"delta": {"role": "assistant"} | block})

    def closing(self, reason, usage):
        if reason == "refusal":
            yield from self.add({"refusal": "I cannot help with that."})
        last = self._envelope({"delta": {}, "finish_reason": reason.replace("refusal", "stop")})
        yield last | self._usage(usage) if "stream_options" in self.request.body else last
        yield "[DONE]"

    def whole(self, reason, usage):
        if reason == "refusal":
            message, reason = {"content": None} | self.blocks[-1], "stop"
        else:
            message = {"content": "".join(b["content"] for b in self.blocks)}
        choice = {"message": {"role": "assistant"} | message, "finish_reason": reason}
        return self._envelope(choice) | self._usage(usage)

    def _envelope(self, choice):
        return {"id": "1", "model": self.name, "choices": [{"index": 0} | choice]}

    def _usage(self, usage):
        counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output}
        details = {"prompt_tokens_details": {"cached_tokens": usage.cached}}
        return {"usage": counts | details | {"total_tokens": usage.input + usage.output}}


class Responses(Writer):
    def block(self, chunk):
        match chunk:
            case ToolCall(name, arguments):
                call = {"call_id": self.call_id, "name": name, "arguments": json.dumps(arguments)}
                return {"type": "function_call", "id": f"fc_{self.call_id}"} | call
            case Thinking():
                is_asked = "reasoning.encrypted_content" in self.request.body.get("include", ())
                item = {"type": "reasoning", "id": f"rs_{self.call_id}", "summary": []}
                return item | {"encrypted_content": SIGNATURE if is_asked else None}
        return self._message({"type": "output_text", "text": chunk, "annotations": []})

    def blocks_of(self, whole):
        return whole["output"]

    def opening(self):
        yield {"type": "response.created", "response": self._response("in_progress")}

    def events(self, block, index):
        def event(name, **fields):
            return {"type": f"response.{name}", "output_index": index} | fields

        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}
        at = {"item_id": block["id"], "content_index": 0}
        yield event("output_item.added", item=block | empty.get(block["type"], {}))
        match block:
            case {"arguments": arguments}:
                yield event("function_call_arguments.delta", **at, delta=arguments)
            case {"content": [{"text": text}]}:
                yield event("output_text.delta", **at, delta=text)
                yield event("output_text.done", **at, text=text)
            case {"content": [{"refusal": refusal}]}:
                yield event("refusal.delta", **at, delta=refusal)
                yield event("refusal.done", **at, refusal=refusal)
        yield event("output_item.done", item=block)

    def closing(self, reason, usage):
        if reason == "refusal":
            yield from self.add(self._message({"type": "refusal", "refusal": "I cannot."}))
        whole = self.whole(reason, usage)
        yield {"type": f"response.{whole['status']}", "response": whole}

    def whole(self, reason, usage):
        cause = {"length": "max_output_tokens", "content_filter": reason}.get(reason)
        return self._response("incomplete" if cause else "completed") | {
            "incomplete_details": cause and {"reason": cause},
            "usage": {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "input_tokens_details": {"cached_tokens": usage.cached},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def _message(self, part):
        item = {"type": "message", "id": f"msg_{len(self.blocks)}", "status": "completed"}
        return item | {"role": "assistant", "content": [part]}

    def _response(self, status):
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": self.name}
        return response | {"status": status, "output": self.blocks}


class Anthropic(Writer):
    def block(self, chunk):
        match chunk:
            case ToolCall(name, arguments):
                return {"type": "tool_use", "id": self.call_id, "name": name, "input": arguments}
            case Thinking(text):
                return {"type": "thinking", "thinking": text, "signature": SIGNATURE}
        return {"type": "text", "text": chunk}

    def blocks_of(self, whole):
        return whole["content"]

    def opening(self):
        usage = {"input_tokens": 0, "output_tokens": 0}
        yield {"type": "message_start", "message": self._message() | {"usage": usage}}

    def events(self, block, index):
        texts = [key for key in ("text", "thinking", "signature") if key in block]
        empty = dict.fromkeys(texts, "") or {"input": {}}
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in texts]
        if "input" in block:
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    def closing(self, reason, usage):
        whole = self.whole(reason, usage)
        delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": whole["usage"]}
        yield {"type": "message_stop"}

    def whole(self, reason, usage):
        stop = "tool_use" if any("input" in each for each in self.blocks) else "end_turn"
        return self._message() | {
            "stop_reason": {"stop": stop, "length": "max_tokens"}.get(reason, "refusal"),
            "usage": {
                "input_tokens": usage.input - usage.cached,
                "cache_read_input_tokens": usage.cached,
                "output_tokens": usage.output,
            },
        }

    def _message(self):
        message = {"id": "msg_1", "type": "message", "role": "assistant"}
        return message | {"model": self.name, "content": self.blocks}


class Gemini(Writer):
    def block(self, chunk):
        match chunk:
            case ToolCall(name, arguments):
                call = {"name": name, "args": arguments}
                return {"functionCall": call, "thoughtSignature": SIGNATURE}
            case Thinking(text):
                return {"text": text, "thought": True}
        return {"text": chunk}

    def blocks_of(self, whole):
        return whole["candidates"][0]["content"]["parts"]

    def events(self, block, index):
        yield {"candidates": [{"content": {"role": "model", "parts": [block]}}]}

    def closing(self, reason, usage):
        yield self.whole(reason, usage, [{"text": ""}])

    def whole(self, reason, usage, parts=None):
        counts = {
            "promptTokenCount": usage.input,
            "candidatesTokenCount": usage.output,
            "cachedContentTokenCount": usage.cached,
            "totalTokenCount": usage.input + usage.output,
        }
        if reason == "content_filter" and not self.blocks:
            return {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": counts}
        candidate = {
            "content": {"role": "model", "parts": parts or self.blocks},
            "finishReason": {"stop": "STOP", "length": "MAX_TOKENS"}.get(reason, "SAFETY"),
        }
        return {"candidates": [candidate], "usageMetadata": counts, "modelVersion": self.name}


WRITERS = {"chat": Chat, "responses": Responses, "anthropic": Anthropic, "gemini": Gemini}
