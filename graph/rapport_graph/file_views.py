"""How files stand in one prompt: whole where they fit, and with a limit on images."""

from collections.abc import Sequence

from rapport_graph.budget import Budget
from rapport_graph.documents import Document, Part, Shown, fitting
from rapport_graph.quotes import quoted
from rapport_graph.thread_files import ThreadFiles
from rapport_memory.ids import FileId, MessageId
from rapport_memory.records import Message

MOST_IMAGES = 20  # in a request; beyond that, providers refuse it or demand smaller ones
SMALLEST_VIEW = 120  # tokens: a heading, and the note that all is left out
EARLIER = "[Earlier files, not shown, which you can read by number: {}]"


class FileViews:
    """Writes one prompt's files, the most important first, and notes what it showed."""

    def __init__(self, files: ThreadFiles, budget: Budget, *, with_images: bool) -> None:
        self._files, self._budget, self._with_images = files, budget, with_images
        self.seen: dict[MessageId, Message] = {}
        self.images: set[MessageId] = set()  # the passages whose images it showed

    @property
    def tokens_of_question(self) -> int:
        return sum(each.tokens for each in self._files.of_question)

    def of_question(self, tokens: int) -> list[Shown]:
        """Show the question's files. Small ones stay whole, and those that cannot be share half."""
        documents, shown = self._files.of_question, dict[FileId, Shown]()
        for document in sorted(documents, key=lambda each: each.tokens):
            others = len(documents) - len(shown) - 1
            fits = document.tokens <= tokens - others * SMALLEST_VIEW
            share = document.tokens if fits else tokens // (others + 2)
            shown[document.id] = self._show(document, share)
            tokens -= shown[document.id].tokens
        return [shown[each.id] for each in documents]

    def of_window(self, file_id: FileId, tokens: int) -> Shown | None:
        """Show a file of the window. Return None if there is no room even for its name."""
        if (document := self._files.documents.get(file_id)) is None:
            return Shown()
        if document.tokens <= tokens:
            return self._show(document, tokens)
        share = min(tokens // 2, self._budget.file_excerpt)
        return self._show(document, share) if tokens >= SMALLEST_VIEW else None

    def opened_images(self, tokens: int) -> list[Shown]:
        """Show the images that `read_file` last came upon. A tool's result can hold only text."""
        shown = []
        for document, part in reversed(self._files.read):
            is_new = part.image and part.source.id not in self.images and not self._is_hidden(part)
            if is_new and fitting([part], tokens, MOST_IMAGES - len(self.images)):
                shown.append(self._noted(document.pictures([part])))
                tokens -= shown[-1].tokens
        return shown[::-1]

    def note_results(self, texts: Sequence[str]) -> None:
        """Count as seen what `read_file` returned, if the prompt had room for it."""
        for _, part in self._files.read:
            if not part.image and any(part.text.strip() in text for text in texts):
                self.seen[part.source.id] = part.source

    def earlier(self) -> str:
        places = filter(None, (each.file for each in self._files.earlier))
        listed = ", ".join(f"{quoted(each.name)} ({each.id})" for each in places)
        return EARLIER.format(listed) if listed else ""

    def _show(self, document: Document, tokens: int) -> Shown:
        document = document.hiding(self._is_hidden)
        matches = [document.parts[p.number - 1] for p in self._files.matches.get(document.id, ())]
        return self._noted(document.show(tokens, MOST_IMAGES - len(self.images), matches))

    def _is_hidden(self, part: Part) -> bool:
        return not self._with_images or self._files.is_refused(part)

    def _noted(self, shown: Shown) -> Shown:
        self.seen |= {part.source.id: part.source for part in shown.parts}
        self.images |= {part.source.id for part in shown.parts if part.image}
        return shown
