"""A thread's window: its recent messages, whole, and the rule for which of them leave it."""

import math
from collections.abc import Mapping, Sequence

from rapport_graph.budget import MESSAGE_OVERHEAD, Budget
from rapport_graph.documents import Document
from rapport_graph.state import State, Summary, WindowMessage
from rapport_graph.transcript import is_reply, passage_of
from rapport_graph.turn import Turn
from rapport_memory.db import messages
from rapport_memory.db.database import Connection
from rapport_memory.ids import FileId
from rapport_memory.records import Message

MOST_NEW_LINES = 100  # also what a dropped checkpoint is rebuilt from; older ones stay recallable
MOST_THREAD_LINES = 20_000  # the same for a thread in which people talk among themselves
MOST_UNSAVED_LINES = 20
LATEST_EXCHANGES = 2  # these have room in a prompt before tools' results and memories
LONG_TOKENS = 800  # from this size on, a message is a document and no ordinary talk
IN_USE_EXCHANGES = 6  # a long message counts as in use for so many; then the model is asked


async def caught_up(conn: Connection, turn: Turn, state: State, budget: Budget) -> State:
    """Add the thread's messages that the checkpoint lacks. They are the record; it is a cache."""
    thread, hides = turn.thread, turn.hides_results
    window = state.get("window", [])
    summary = state.get("summary", Summary(text="", through=0))
    if summary.get("hides_results", hides) != hides:  # it was made for other readers
        window, summary = [], Summary(text="", through=0)
    known = window[-1]["position"] if window else summary["through"]
    most = MOST_NEW_LINES + (MOST_UNSAVED_LINES if window else 0)
    is_shared = thread.ref.key and not thread.ref.room.is_direct
    reach = MOST_THREAD_LINES if is_shared else most
    new = await messages.latest(conn, thread.id, known, reach + 1)
    talk = _talk_of_others(new) if is_shared else set()
    # That talk is what the question is about, and no search may find it: go back to its start.
    start = min(talk, default=math.inf)
    since_talk = sum((message.position or 0) >= start for message in new)
    most = min(reach, max(most, since_talk))
    if len(new) > most or any(message.declined for message in new):
        summary = summary | {"has_gap": True}
    lines = [line for message in new[-most:] if not message.declined for line in _lines(message)]
    if any(line.get("is_tool_result") for line in lines):
        summary = summary | {"hides_results": hides}
        lines = [line for line in lines if not (hides and line.get("is_tool_result"))]
    fetched = [line for line in lines if line["position"] in talk]
    # So much of it at once is what the question is about, and stays as a document does.
    if sum(line["tokens"] for line in fetched) > budget.short_window:
        for line in fetched:
            line["is_fetched"], line["in_use_at"] = True, lines[-1]["position"]
    return {"window": window + lines, "summary": summary}


def without_history(state: State, question: Message) -> State:
    """Keep only a question. Never save the result, which is not the thread's."""
    own = [line for line in state["window"] if line["position"] == question.position]
    has_gap = (question.position or 0) > len(own)
    return {"window": own, "summary": Summary(text="", through=0, has_gap=has_gap)}


def with_file_sizes(
    window: Sequence[WindowMessage], documents: Mapping[FileId, Document], budget: Budget
) -> list[WindowMessage]:
    """Give each file's line the tokens that it has a claim to: all of them, or an excerpt's."""

    def sized(line: WindowMessage) -> WindowMessage:
        if "file" not in line or (document := documents.get(line["file"])) is None:
            return line
        fits = document.tokens <= max(budget.thread - budget.full_window, budget.file_excerpt)
        return line | {"tokens": document.tokens if fits else budget.file_excerpt}

    return list(map(sized, window))


def _talk_of_others(new: Sequence[Message]) -> set[int]:
    """Find the positions of what was not said to the bot. The last message is the question."""
    asked = {message.parent_id for message in new if message.from_bot} | {m.id for m in new[-1:]}
    return {
        message.position or 0
        for message in new
        if message.thread_only or message.is_talk
        if not (message.from_bot or message.file or message.id in asked)
        if message.parent_id is None or message.parent_id not in asked
    }


def overflow(window: Sequence[WindowMessage], budget: Budget) -> list[WindowMessage]:
    """List the oldest lines, if a fetched thread does not fit a prompt with them.

    What remains leaves room for the instructions, the thread's files and some more exchanges.
    """
    end = max((at for at, line in enumerate(window, 1) if line.get("is_fetched")), default=0)
    files = sum(line["tokens"] for line in window[end:] if "file" in line)
    room = max(budget.thread * 3 // 4 - files, budget.short_window)
    for at in reversed(range(end)):
        if (room := room - window[at]["tokens"]) < 0:
            return list(window[: at + 1])
    return []


def needs_saving(state: State) -> bool:
    """A checkpoint is not worth writing for a few messages, which cost less to read."""
    if not state["window"]:
        return False
    unsaved = state["window"][-1]["position"] - state.get("saved_through", -MOST_UNSAVED_LINES)
    return unsaved >= MOST_UNSAVED_LINES


def before_latest_exchanges(window: Sequence[WindowMessage], count: int = LATEST_EXCHANGES) -> int:
    """Find the position of the reply that the last so many exchanges follow, or 0."""
    replies = [line["position"] for line in window if is_reply(line)]
    return replies[-count - 1] if len(replies) > count else 0


def is_long(line: WindowMessage) -> bool:
    return line["tokens"] >= LONG_TOKENS or "file" in line


def due_for_summary(window: Sequence[WindowMessage], budget: Budget) -> list[WindowMessage]:
    """List the lines that should leave for the summary now, oldest first. Mostly there are none.

    They leave many at a time, because each summary changes the prefix that providers cache.
    """
    used_since = before_latest_exchanges(window, IN_USE_EXCHANGES)
    kept = talk = 0
    leaving: list[WindowMessage] = []
    for line in reversed(window):
        if is_long(line) or line.get("is_fetched"):
            stays = line.get("in_use_at", line["position"]) > used_since
        else:
            talk += line["tokens"]
            stays = talk <= budget.short_window
        if line is window[-1] or (stays and kept + line["tokens"] <= budget.thread):
            kept += line["tokens"]
        else:
            leaving.append(line)
    gone = sum(line["tokens"] for line in leaving)
    is_due = gone > budget.full_window - budget.short_window or kept + gone > budget.thread
    return leaving[::-1] if is_due else []


def _lines(message: Message) -> list[WindowMessage]:
    speaker = None if message.from_bot else message.speaker
    position, at = message.position or 0, message.said_at.timestamp()
    line = WindowMessage(
        position=position, speaker=speaker, text=message.text, tokens=0, said_at=at
    )
    if message.file:
        line["file"] = message.file.id
    elif message.parent_id and message.is_shown_with_parent:
        line["shown_with"] = message.parent_id
    lines = [line]
    if message.tool_results:
        lines.insert(0, line | {"text": message.tool_results, "is_tool_result": True})
    for each in lines:
        each["tokens"] = passage_of(each, is_shared=True).tokens + MESSAGE_OVERHEAD
    return lines
