"""The model's tools for changing memory. Who speaks, and where, comes from the turn alone."""

from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from rapport_graph.state import TurnState
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.store import MemoryStore, user_label


class SaveMemory(BaseModel, title="save_memory"):
    """Save a fact from the speaker's message now. Only for when they ask you to remember it."""

    text: str = Field(description="one sentence, made of words from their message")
    quote: str = Field("", description="their exact words, if the text is not")
    kind: Literal["fact", "preference", "instruction", "team"] = "fact"

    async def run(self, turn: Turn, store: MemoryStore, draft: TurnState) -> str:
        value = self.model_dump() | {"quote": self.quote or self.text}
        await store.aput((_user(turn), "facts"), uuid4().hex, value)
        return "Saved."


class ForgetMemory(BaseModel, title="forget_memory"):
    """Start erasing something that the speaker wants forgotten. They then confirm it."""

    about: str = Field(description="a few words that the memory holds")

    async def run(self, turn: Turn, store: MemoryStore, draft: TurnState) -> str:
        if draft.to_forget not in (None, self.about):
            return "Not started: they can confirm one at a time. Tell them to ask for this next."
        draft.to_forget = self.about
        return "Nothing is erased yet. After your reply they are shown what matches, to confirm."


def memory_tools(store: MemoryStore) -> list[Tool]:
    async def run(call: SaveMemory | ForgetMemory, turn: Turn, draft: TurnState) -> str:
        return await call.run(turn, store.within(turn.audience, turn.question), draft)

    return [
        Tool.of(SaveMemory, run, "Making a note"),
        Tool.of(ForgetMemory, run, "Checking my memory"),
    ]


def _user(turn: Turn) -> str:
    return user_label(turn.audience.speaker.ref)
