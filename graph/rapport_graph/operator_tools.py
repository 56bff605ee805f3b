"""Running a LangChain tool of the operator's, and reading whatever it returns as text."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tools import Tool as SimpleTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_core import to_json

from rapport_graph.tool import Tool
from rapport_graph.turn import Turn


def operator_tool(tool: BaseTool) -> Tool:
    schema = convert_to_openai_tool(tool)
    return Tool(schema, lambda arguments, turn, _: _run(tool, arguments, turn), is_kept=True)


async def _run(tool: BaseTool, arguments: dict[str, Any], turn: Turn) -> str:
    audience = turn.audience
    who = {"user": str(audience.speaker.ref), "room_kind": audience.kind.published.value}
    config = RunnableConfig(configurable=who)
    if _is_async(tool):
        return as_text(await tool.ainvoke(arguments, config))
    return as_text(await _in_own_thread(lambda: tool.invoke(arguments, config)))


def as_text(value: object) -> str:
    """Keep text as it is, join the text of content blocks, and write all else as JSON."""
    match value:
        case None | "":
            return "The tool ran, and returned nothing."
        case str():
            return value
        case bytes():
            return value.decode(errors="replace")
        case BaseMessage():
            return as_text(value.content)
        case list() if any(map(_is_text_block, value)):
            return "\n".join(map(_block_text, value))
    return to_json(value, fallback=_plain, bytes_mode="base64").decode()


def _is_text_block(block: object) -> bool:
    match block:
        case {"type": "text", "text": str(), **rest}:
            return rest.keys() <= {"id", "annotations", "extras"}  # else it is the tool's own data
    return False


def _block_text(block: Any) -> str:
    if _is_text_block(block):
        return str(block["text"])
    if isinstance(block, dict) and block.get("type") in ("image", "image_url", "audio", "file"):
        return f"[The tool also returned a part of type {block['type']}, which is not shown.]"
    return as_text(block)


def _plain(value: object) -> object:
    """Give an object that JSON does not know as its own text, or else as its public attributes."""
    if type(value).__str__ is not object.__str__:
        return str(value)
    fields = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return fields or type(value).__name__


def _is_async(tool: BaseTool) -> bool:
    if isinstance(tool, StructuredTool | SimpleTool):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun


async def _in_own_thread(call: Callable[[], object]) -> object:
    """A call that hangs cannot be stopped. In asyncio's pool it would hold up others, and exit."""
    future: Future[object] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)
