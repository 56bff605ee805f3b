"""Turn the labels in an answer into links. Only code makes one, and only for what a prompt held."""

import re
from collections.abc import Mapping, Sequence
from datetime import tzinfo

from rapport_bots.platform.client import PlatformClient, link_to
from rapport_bots.turns.labels import finished_part, without_labels
from rapport_graph.citations import Citations
from rapport_graph.quotes import name_of
from rapport_memory.db import citations
from rapport_memory.db.citations import CitationMark
from rapport_memory.db.database import Database
from rapport_memory.db.fetched import SourceLink
from rapport_memory.ids import MessageId
from rapport_memory.records import Citation
from rapport_memory.refs import MessageRef, Platform, RoomRef
from rapport_memory.secrets import mask_secrets

_SPECIAL = re.compile(r"[\\`*_~|\[\]<]")


class CitationWriter:
    """Writes one reply's citations. The reply is stored without them, as text and marks."""

    def __init__(
        self, db: Database, clients: Mapping[Platform, PlatformClient], room: RoomRef, zone: tzinfo
    ) -> None:
        self._db, self._clients, self._room, self._zone = db, clients, room, zone
        self._streamed: dict[MessageId, Citation] = {}

    def split(self, written: str, offered: Citations) -> tuple[str, list[CitationMark]]:
        """Give the model's text without its labels, and a mark for each that is valid."""
        text, keys = without_labels(written, offered.prompts)
        valid = ((offset, cited) for offset, key in keys if (cited := offered.get(key)))
        return text, [
            (offset, self._markdown(cited) if isinstance(cited, Citation) else cited)
            for offset, cited in valid
        ]

    def unstored(self, written: str, offered: Citations) -> dict[MessageRef, SourceLink]:
        """List the fetched messages that the model's text cites."""
        cited = (offered.get(key) for _, key in without_labels(written, offered.prompts)[1])
        return {e.message: self._link(e) for e in cited if isinstance(e, Citation) and e.message}

    async def interim(self, offered: Citations, written: str) -> str:
        """Give what can be shown of an answer that is still being written."""
        return await self._join(*self.split(finished_part(written), offered), self._streamed)

    async def final(self, text: str, marks: Sequence[CitationMark]) -> str:
        """Put the citations back in, but for those of messages that have been erased since."""
        return await self._join(text, marks, {})

    async def _join(
        self, text: str, marks: Sequence[CitationMark], known: dict[MessageId, Citation]
    ) -> str:
        if new := {cited for _, cited in marks if not isinstance(cited, str)} - known.keys():
            async with self._db.connection() as conn:
                known |= await citations.of_messages(conn, new)
        pieces, at, in_line = [], 0, set[str]()
        for offset, cited in marks:
            if not isinstance(cited, str):
                cited = self._markdown(known[cited]) if cited in known else ""
            if "\n" in text[at:offset]:
                in_line.clear()
            is_new = cited and cited not in in_line  # a paragraph names each source once
            pieces += [text[at:offset], f" ({cited})" if is_new else ""]
            in_line.add(cited)
            at = offset
        return "".join([*pieces, text[at:]])

    def _markdown(self, cited: Citation) -> str:
        """Name who said it, where and when, as a link if it has one."""
        if cited.thread.room.is_direct and not self._room.is_direct:
            return ""
        name, url = self._link(cited)
        name = _SPECIAL.sub(r"\\\g<0>", name)
        return f"[{name}]({url})" if url else name

    def _link(self, cited: Citation) -> SourceLink:
        day = cited.said_at.astimezone(self._zone)
        where = f" in #{name_of(cited.room_name).removeprefix('#')}" * bool(cited.room_name)
        file = f"{' '.join(mask_secrets(cited.file).split())}, from " * bool(cited.file)
        name = f"{file}{name_of(cited.speaker)}{where}, {day.day} {day:%b %Y}"
        return SourceLink(name, link_to(cited, self._clients))
