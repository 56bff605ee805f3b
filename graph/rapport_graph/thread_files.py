"""The files that one turn can show or open, and what the model has seen of them."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

from rapport_graph.budget import Budget
from rapport_graph.documents import Document, Part
from rapport_graph.turn import Omission, Turn, UnreadFile
from rapport_memory.db import files
from rapport_memory.db.database import Database
from rapport_memory.files import place_of
from rapport_memory.ids import FileId, MessageId
from rapport_memory.records import Message
from rapport_memory.secrets import mask_secrets

MOST_LISTED = 20
MOST_MATCHES = 6
NO_IMAGES = "my model does not accept images, or not this one"


class ThreadFiles:
    """A file's text is in no checkpoint, so each turn reads those of its window anew."""

    def __init__(self, db: Database, turn: Turn, model: str, budget: Budget) -> None:
        self._db, self._turn, self._model, self.budget = db, turn, model, budget
        self.documents: dict[FileId, Document] = {}
        self.earlier: list[Message] = []  # a passage of each file that has left the window
        self.matches: dict[FileId, list[Part]] = {}  # with the question, for a model without tools
        self.read: list[tuple[Document, Part]] = []  # what `read_file` has returned
        self.seen: dict[MessageId, Message] = {}  # in the prompts that the model answered
        self._refused: set[MessageId] = set()

    @property
    def of_question(self) -> list[Document]:
        return [self.documents[id] for id in self._turn.files if id in self.documents]

    @property
    def from_elsewhere(self) -> list[Message]:
        """A passage of each file that was opened in another thread, if only for its name."""
        firsts = (part.source for each in self.documents.values() for part in each.parts[:1])
        return [each for each in firsts if each.thread_id != self._turn.thread.id]

    @property
    def positions(self) -> list[int]:
        """Those of the thread's own passages that the model has seen."""
        own = (each for each in self.seen.values() if each.thread_id == self._turn.thread.id)
        return [each.position or 0 for each in own]

    async def load(self, in_window: Collection[FileId], has_earlier: bool) -> None:
        """Read the window's and the question's files. With `has_earlier`, also list the others."""
        ids, thread_id = {*in_window, *self._turn.files}, self._turn.thread.id
        has_earlier &= self._turn.audience.reads_history
        if not (ids or has_earlier):
            return
        async with self._db.connection() as conn:
            passages = await files.in_thread(conn, thread_id, ids) if ids else []
            latest = await files.latest(conn, thread_id, MOST_LISTED) if has_earlier else []
        self.earlier = [each for each in latest if each.file and each.file.id not in ids]
        await self._add(passages)

    async def match_question(self) -> None:
        """Search the files for a model that has no tool to do so."""
        for id, document in self.documents.items():
            found = await asyncio.to_thread(document.search, self._turn.question.text)
            self.matches[id] = found[:MOST_MATCHES]

    async def open(self, file_id: FileId) -> Document | None:
        """Find a file of this thread, or one from elsewhere that the audience rule allows."""
        if file_id not in self.documents:
            audience = self._turn.audience
            async with self._db.connection() as conn:
                own = [file_id] if audience.reads_history else []
                passages = await files.in_thread(conn, self._turn.thread.id, own)
                if not (passages or audience.speaker.paused):
                    recalled = await files.recallable(conn, audience, file_id)
                    passages = [_masked(each) for each in recalled]
            await self._add(passages)
        return self.documents.get(file_id)

    async def refuse(self, ids: Collection[MessageId]) -> None:
        """Keep these images from this model from now on."""
        self._refused.update(ids)
        async with self._db.connection() as conn:
            await files.mark_refused(conn, ids, self._model)

    def is_refused(self, part: Part) -> bool:
        return part.is_hidden or part.source.id in self._refused

    def unread(self) -> list[UnreadFile]:
        """Name what the model could not have of the question's files, whatever the room."""
        unread = list(self._turn.unread)
        for each in self.of_question:
            reasons = [each.not_read, NO_IMAGES * any(map(self.is_refused, each.parts))]
            if any(reasons):
                unread.append(UnreadFile(each.name, "; ".join(filter(None, reasons))))
        return unread

    def omissions(self) -> list[Omission]:
        """Name what no prompt and no call of `read_file` showed of the question's files."""
        told = self.seen.keys() | self._refused
        cuts = ((each.name, each.left_out(told)) for each in self.of_question)
        return [Omission(name, left_out) for name, left_out in cuts if left_out]

    async def _add(self, passages: Sequence[Message]) -> None:
        if not passages:
            return
        async with self._db.connection() as conn:
            images = await files.images_of(conn, [each.id for each in passages], self._model)
        if not self._turn.may_see_images:
            images = dict.fromkeys(images)
        for _, own in groupby(sorted(passages, key=_file_of), _file_of):
            document = await asyncio.to_thread(Document, list(own), images)
            self.documents[document.id] = document


def _file_of(passage: Message) -> int:
    return passage.file.id if passage.file else 0


def _masked(passage: Message) -> Message:
    assert passage.file
    text = mask_secrets(passage.text)
    return replace(passage, text=text, file=place_of(passage.file.id, text))
