"""Takes out of fetched messages those that no prompt may have, and masks the others' secrets."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from rapport_bots.access.control import AccessControl
from rapport_bots.platform.client import HistoryMessage
from rapport_graph.channel_lines import counted
from rapport_memory.db import exclusions, fetched, rooms
from rapport_memory.db.database import Connection, Database
from rapport_memory.ids import RoomId, ThreadId
from rapport_memory.records import FetchedMessage
from rapport_memory.refs import MessageRef, RoomRef, ThreadRef
from rapport_memory.secrets import mask_secrets
from rapport_memory.text import clean, shorten

QUOTE_TOKENS = 100

Placed = tuple[ThreadRef, HistoryMessage]  # a message, and where it was written


class Exclusion(StrEnum):
    """Why a message is left out. Nobody is named."""

    PAUSED = "from people who have paused their memory, or had when they wrote"
    BLOCKED = "from people or apps that I am set not to listen to"
    FORGOTTEN = "that I was told to forget, or may not keep or repeat"
    SHOWN = "in part: I was told to forget something in what they quote or attach"


@dataclass(frozen=True, repr=False)
class Screened:
    messages: list[FetchedMessage]
    gaps: list[str]  # sentences, for the asker and the model


@dataclass(frozen=True)
class Screen:
    db: Database
    access: AccessControl

    async def apply(
        self, room: RoomRef, said: Sequence[Placed], known_in: ThreadId | None = None
    ) -> Screened:
        """Screen a room's messages. Those stored in the thread `known_in` are passed over."""
        if not said:
            return Screened([], [])
        authors = {message.author for _, message in said}
        async with self.db.connection() as conn:
            room_id = (await rooms.ensure(conn, room)).id
            states = await fetched.states(conn, [message.ref for _, message in said])
            paused = await fetched.paused(conn, authors)
            unstored = [each for each in said if states[each[1].ref].revision is None]
            unerased = await exclusions.allowed(conn, unstored)
            unpaused = await exclusions.allowed(conn, unstored, heeds_pauses=True)
            barred = await showing_excluded_words(conn, said)
        erased = {each.ref for _, each in unstored} - {each.ref for each in unerased}
        in_pause = {each.ref for each in unerased} - {each.ref for each in unpaused}
        blocked = {who for who in authors if await self.access.shuts_out(who, room.space)}
        kept, left_out = [], Counter[Exclusion]()
        for thread, message in said:
            state = states[message.ref]
            if known_in and state.thread_id == known_in:
                continue
            if message.author in paused or state.while_paused or message.ref in in_pause:
                left_out[Exclusion.PAUSED] += 1
            elif message.author in blocked:
                left_out[Exclusion.BLOCKED] += 1
            elif state.is_erased or state.is_withheld or message.ref in erased:
                left_out[Exclusion.FORGOTTEN] += 1
            elif message.shown and (state.shows_less or message.ref in barred):
                left_out[Exclusion.SHOWN] += 1
                kept.append((thread, replace(message, quotes=(), attachments=()), state.revision))
            else:
                kept.append((thread, message, state.revision))
        return Screened(
            await asyncio.to_thread(lambda: [_masked(room_id, *each) for each in kept]),
            [f"I left out {counted(count)} {why}." for why, count in left_out.items()],
        )


async def showing_excluded_words(conn: Connection, said: Sequence[Placed]) -> set[MessageRef]:
    """Find the messages whose quotes or files' names hold words that an admin had forgotten."""
    shown = [(thread, replace(each, text=each.shown)) for thread, each in said if each.shown]
    return {each.ref for _, each in shown} - {e.ref for e in await exclusions.allowed(conn, shown)}


def _masked(
    room_id: RoomId, thread: ThreadRef, message: HistoryMessage, revision: int | None
) -> FetchedMessage:
    # Masked before it is shortened, since half a secret would not be recognised.
    quotes = (
        f"[quoting {each.speaker}: {shorten(mask_secrets(each.text), QUOTE_TOKENS)}]"
        for each in message.quotes
        if each.text
    )
    files = (f"[a file, not read: {each.name}]" for each in message.attachments)
    text = mask_secrets(clean(" ".join(filter(None, [message.text, *quotes, *files]))))
    speaker = clean(message.author_name) + " (an app)" * message.is_bot
    said = message.author, speaker, text, message.said_at
    return FetchedMessage(message.ref, thread, room_id, *said, revision, bool(message.shown))
