"""What providers refuse with a 400."""

from tests.fakes.model.script import SIGNATURE, Thinking

_MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}
_THOUGHT = Thinking().text
_NESTED = ("cache_control", "prompt_cache_breakpoint", "responseJsonSchema")  # not at the top
_TOO_LONG = {
    "chat": "This model's maximum context length is {} tokens.",
    "responses": "Your input exceeds the context window of this model.",
    "anthropic": "prompt is too long: more tokens > {} maximum",
    "gemini": "The input token count exceeds the maximum number of tokens allowed ({}).",
}


def objections(request, model):
    """Yield the provider's words for each rule that a request breaks."""
    for name in model.unsupported:
        if request.having(name) if name in _NESTED else name in request.body:
            yield f"Unsupported parameter: {name}"
    if not _is_well_formed(request.messages):
        yield "A system message comes late, or a tool call has no result."
    if model.window and not model.shortens and request.tokens > model.window:
        yield _TOO_LONG[request.api].format(model.window)
    if len(request.having("cache_control")) > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."
    yield from _OF_API[request.api](request, model)


def _is_well_formed(messages):
    calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    results = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    return calls == results and all(message["role"] != "system" for message in messages[1:])


def _chat(request, model):
    name, effort = request.body["model"], request.body.get("reasoning_effort")
    takes_tools = not name.startswith("gpt-6") or (name, effort) == ("gpt-6-luna", "none")
    if "tools" in request.body and not takes_tools:
        yield (
            f"Function tools with reasoning_effort are not supported for {name} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'."
        )
    for message in request.having("tool_calls") if model.thinks else ():
        match model.vendor, message:
            case "gemini", {"tool_calls": [first, *_]}:
                if first.get("extra_content") != {"google": {"thought_signature": SIGNATURE}}:
                    yield "Function call is missing a thought_signature in functionCall parts."
            case "deepseek", _ if message.get("reasoning_content") != _THOUGHT:
                yield "The reasoning_content in the thinking mode must be passed back to the API."
            case "openrouter", _:
                details = message.get("reasoning_details", ())
                if [(d["text"], d["signature"]) for d in details] != [(_THOUGHT, SIGNATURE)]:
                    yield "Reasoning details must be preserved in each request."
    if model.vendor == "groq":
        allowed = _MESSAGE_FIELDS | ({"reasoning"} if "gpt-oss" in name else set())
        for unknown in {key for message in request.messages for key in message} - allowed:
            yield f"property '{unknown}' is unsupported"


def _responses(request, model):
    items = request.body["input"]
    reasoning = [item for item in items if item.get("type") == "reasoning"]
    if request.body.get("store") is False:
        for item in reasoning:
            if not item.get("encrypted_content"):
                yield "Item not found. Items are not persisted when `store` is set to false."
    if model.thinks and request.tool_results and not reasoning:
        yield "Item of type 'function_call' was provided without its required 'reasoning' item."
    for name in {"stream_options", "response_format", "reasoning_effort"} & request.body.keys():
        yield f"Unknown parameter: '{name}'."


def _anthropic(request, model):
    if not all(text.strip() for text in request.texts):
        yield "text content blocks must be non-empty"
    signed = {"type": "thinking", "thinking": _THOUGHT, "signature": SIGNATURE}
    for message in request.body["messages"] if model.thinks else ():
        blocks = message["content"] if isinstance(message["content"], list) else []
        if any(block["type"] == "tool_use" for block in blocks) and blocks[0] != signed:
            yield "`thinking` blocks in the latest assistant message cannot be modified."


def _gemini(request, model):
    for content in request.body["contents"] if model.thinks else ():
        calls = [part for part in content["parts"] if "functionCall" in part]
        if calls and calls[0].get("thoughtSignature") != SIGNATURE:
            yield "Function call is missing a thought_signature in functionCall parts."


_OF_API = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
