"""The model's tools for digging in memory. Who speaks, and where, comes from the turn alone."""

from datetime import date, datetime, time, timedelta

from pydantic import BaseModel, Field

from rapport_graph.memories import MESSAGE_TOKENS, MemoryFormatter
from rapport_graph.state import TurnState
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.errors import RapportError
from rapport_memory.ids import MessageId
from rapport_memory.recall.dates import Period
from rapport_memory.recall.lookup import BOT, HERE, SPEAKER, Lookup
from rapport_memory.recall.results import Query, Window

LAST_PAGE = 40
MOST_NEIGHBOURS = 30
OPENED_TOKENS = 4_000  # of the message that is opened
FIRST_DAY, LAST_DAY = date(1970, 1, 1), date(3000, 1, 1)
NOTHING = "Nothing was found."
NARROWED = " Other names, a longer period or no filter may find more."


class SearchMemory(BaseModel, title="search_memory"):
    """Search earlier conversations, when the memories shown to you are not enough."""

    query: str = Field(description="empty lists the newest first")
    person: str = Field("", description=f"a name, {SPEAKER} (the speaker) or {BOT} (your replies)")
    room: str = Field("", description=f"a channel's name, or {HERE}")
    since: str = Field("", description="YYYY-MM-DD")
    until: str = Field("", description="YYYY-MM-DD, inclusive")
    page: int = Field(1, ge=1, le=LAST_PAGE)

    async def run(self, turn: Turn, lookup: Lookup, draft: TurnState) -> str:
        question, period = turn.question, self._period(turn)
        window = Window(question.thread_id, question.position) if question.position else None
        query = Query(turn.audience, self.query, question.said_at, turn.zone, window)
        hits, has_more = await lookup.page(query, self.person, self.room, period, self.page)
        if not (found := [source for hit in hits if (source := hit.fact or hit.message)]):
            return NOTHING + NARROWED * bool(self.person or self.room or period)
        draft.sources += found
        formatter = MemoryFormatter(turn)
        lines = [formatter.numbered(source, MESSAGE_TOKENS) for source in found]
        if has_more:
            more = f"page {self.page + 1}" if self.page < LAST_PAGE else "a narrower search"
            lines.append(f"[There is more: ask for {more}.]")
        return "\n".join([f"Found, {'best' if self.query.strip() else 'newest'} first:", *lines])

    def _period(self, turn: Turn) -> Period | None:
        if not (self.since or self.until):
            return None
        try:
            first = date.fromisoformat(self.since) if self.since else FIRST_DAY
            last = date.fromisoformat(self.until) if self.until else LAST_DAY
        except ValueError:
            raise RapportError("Write since and until as days, such as 2025-03-14.") from None
        if last < first:
            raise RapportError("The period ends before it begins. Swap since and until.")
        days = max(first, FIRST_DAY), min(last, LAST_DAY) + timedelta(1)
        return Period(*(datetime.combine(day, time(), turn.zone) for day in days))


class OpenConversation(BaseModel, title="open_conversation"):
    """Read a message that search_memory found in full, with the messages around it."""

    message: int = Field(description="its number, after the #", ge=1, lt=2**53)
    before: int = Field(5, ge=0, le=MOST_NEIGHBOURS)
    after: int = Field(5, ge=0, le=MOST_NEIGHBOURS)

    async def run(self, turn: Turn, lookup: Lookup, draft: TurnState) -> str:
        around = await lookup.around(
            turn.audience, MessageId(self.message), self.before, self.after
        )
        if not around.messages:
            return f"{NOTHING} Take a number from the results of search_memory."
        draft.sources += [each for each in around.messages if each.id != turn.question.id]
        formatter = MemoryFormatter(turn)
        lines = [
            formatter.numbered(each, OPENED_TOKENS if each.id == self.message else MESSAGE_TOKENS)
            for each in around.messages
        ]
        earlier = [f"[For earlier messages, open #{around.messages[0].id}.]"] * around.has_earlier
        later = [f"[For later messages, open #{around.messages[-1].id}.]"] * around.has_later
        return "\n".join([*earlier, *lines, *later])


def search_tools(lookup: Lookup) -> list[Tool]:
    async def run(call: SearchMemory | OpenConversation, turn: Turn, draft: TurnState) -> str:
        return await call.run(turn, lookup, draft)

    return [
        Tool.of(SearchMemory, run, "Searching my memory"),
        Tool.of(OpenConversation, run, "Rereading a conversation"),
    ]
