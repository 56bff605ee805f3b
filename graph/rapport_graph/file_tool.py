"""The model's tool for a file that is too long for the prompt, or is from another conversation."""

import asyncio

from pydantic import BaseModel, Field

from rapport_graph.documents import LABEL_TOKENS, Document, Part, fitting, text_of
from rapport_graph.quotes import fenced
from rapport_graph.thread_files import ThreadFiles
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.ids import FileId

MOST_TOKENS = 8_000
MOST_MATCHES = 10
MOST_IMAGES = 5
IMAGES = "Images of these parts are shown before the speaker's message."
_KINDS = ("page", "slide", "sheet", "hidden sheet")


class ReadFile(BaseModel, title="read_file", coerce_numbers_to_str=True):
    """Read or search a file that is left out in part, or that a memory names."""

    file: int = Field(description="its number")
    query: str = Field("", description="words to find, in the file's language")
    page: str = Field("", description="a page or slide number, or a sheet's name")
    part: int = Field(1, description="where to start, if neither is given")

    async def run(self, files: ThreadFiles, turn: Turn) -> str:
        if not 0 < self.file < 2**63 or not (document := await files.open(FileId(self.file))):
            return "There is no such file that you may read here."
        if not document.parts:
            return document.heading
        tokens = min(MOST_TOKENS, files.budget.tool_result) - 3 * LABEL_TOKENS
        if self.query:
            parts, text = await self._search(document, tokens)
        else:
            parts, text = self._page(document, tokens)
        files.read += [(document, part) for part in parts]
        has_images = any(part.image for part in parts)
        heading = document.heading
        if parts and (first := parts[0].source).thread_id != turn.thread.id:
            heading += turn.citations.label(first, turn.audience.speaker)
        return "\n".join(filter(None, [heading, text, IMAGES * has_images]))

    async def _search(self, document: Document, tokens: int) -> tuple[list[Part], str]:
        if not (found := await asyncio.to_thread(document.search, self.query)):
            return [], "No part has any of those words."
        best = fitting(found[:MOST_MATCHES], tokens, MOST_IMAGES, each=20) or found[:1]
        listed = "\n".join(f"Part {part.number}:{fenced(text_of([part]))}" for part in best)
        return best, f"{len(found):,} parts have some of the words. The best {len(best)}:\n{listed}"

    def _page(self, document: Document, tokens: int) -> tuple[list[Part], str]:
        every, start = document.parts, self.part
        if wanted := self.page.strip().casefold():
            # The kind of place may be left out: "90" is "page 90", and "Q1" is "hidden sheet Q1".
            names = [wanted, *(f"{kind} {wanted}" for kind in _KINDS)]
            start = next((part.number for part in every if part.place.casefold() in names), 0)
        if not 1 <= start <= len(every):
            places = list(dict.fromkeys(filter(None, (part.place for part in every))))
            listed = ", ".join(places) if len(places) <= 30 else f"{places[0]} to {places[-1]}"
            has = f"{len(every):,} parts, with {listed or 'no pages'}"
            return [], f"It has nothing there. It has {has}."
        parts = fitting(every[start - 1 :], tokens, MOST_IMAGES) or [every[start - 1]]
        end = parts[-1].number
        rest = f"It goes on at part {end + 1}." if end < len(every) else "That is its end."
        return parts, f"Parts {start} to {end} of {len(every)}:{fenced(text_of(parts))}\n{rest}"


FILE_TOOL = Tool.of(
    ReadFile, lambda call, turn, draft: call.run(draft.files, turn), "Reading a file"
)
