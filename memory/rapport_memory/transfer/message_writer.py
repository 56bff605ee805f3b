"""Store a file's messages, each reply tied to what it answered."""

import asyncio
from collections.abc import Sequence
from uuid import UUID

from rapport_memory.db import external_ids, imports, messages, store_keys
from rapport_memory.db.database import Connection
from rapport_memory.db.external_ids import ExternalId
from rapport_memory.db.long_write import GaveWay
from rapport_memory.db.messages import NewMessage
from rapport_memory.ids import MessageId
from rapport_memory.refs import MessageRef
from rapport_memory.transfer.duplicates import Known, Standing, standings, teaches
from rapport_memory.transfer.entries import MessageEntry, RecallEntry
from rapport_memory.transfer.json_stream import BadLine
from rapport_memory.transfer.results import ImportResult, Skip
from rapport_memory.transfer.targets import ImportTargets, not_after_now


class MessageWriter:
    def __init__(
        self,
        conn: Connection,
        directory: ImportTargets,
        result: ImportResult,
        learn: bool,
        after: MessageId,
    ) -> None:
        """`after` is the last message that was stored before this import began."""
        self._conn = conn
        self._directory = directory
        self._result = result
        self._learn = learn
        self._after = after
        self._questions: dict[int, MessageId | None] = {}  # by `_exchange`

    async def write(self, batch: Sequence[MessageEntry]) -> None:
        """Write in runs without repeats, so that a repeat meets its original in the database."""
        run: list[MessageEntry] = []
        names: set[MessageRef | UUID] = set()
        for said in batch:
            own = {name for name in (said.ref, said.uid) if name}
            if names & own:
                await self._write(run)
                run, names = [], set()
            run.append(said)
            names |= own
        if run:
            await self._write(run)

    async def link(self, batch: Sequence[RecallEntry]) -> None:
        """Tie the replies that this import stored to the memories that were behind them."""
        uids = [uid for recalled in batch for uid in (recalled.reply, *recalled.sources)]
        travelled = await external_ids.find(self._conn, batch[0].owner, uids)
        for recalled in batch:
            reply = travelled.get(recalled.reply, ExternalId()).message_id
            sources = [travelled[uid] for uid in recalled.sources if uid in travelled]
            if reply and reply > self._after:
                said = [source.message_id for source in sources if source.message_id]
                stated = [source.fact_id for source in sources if source.fact_id]
                await imports.set_recalled(self._conn, reply, said, stated)

    async def _write(self, run: list[MessageEntry]) -> None:
        found = await standings(self._conn, run)
        await self._refuse_reused_ids(run, found)
        new = [said for said, standing in zip(run, found, strict=True) if standing == "new"]
        learn = await asyncio.to_thread(lambda: [self._learn and teaches(said) for said in new])
        rows = [await self._new(*each) for each in zip(new, learn, strict=True)]
        added = iter(await messages.add_entered(self._conn, rows))
        parents: dict[MessageId, MessageId] = {}
        arrived: dict[UUID, ExternalId] = {}
        for said, standing in zip(run, found, strict=True):
            message_id = self._count(standing, next(added) if standing == "new" else None)
            if not said.from_bot:
                self._questions[_exchange(said)] = message_id
            elif standing == "new" and message_id and (q := self._questions.get(_exchange(said))):
                parents[message_id] = q
            if said.key is not None and standing == "new" and message_id:
                owner = await self._directory.account(said.owner)
                await store_keys.assign(self._conn, owner.id, said.key, "message", message_id)
            if said.uid:
                arrived[said.uid] = ExternalId(message_id)
        if parents:
            await imports.set_parents(self._conn, parents)
        if arrived:
            owner = await self._directory.account(run[0].owner)
            await external_ids.record(self._conn, owner.id, arrived)

    async def _refuse_reused_ids(self, run: list[MessageEntry], found: list[Standing]) -> None:
        for said, standing in zip(run, found, strict=True):
            if standing is Skip.ID_TAKEN and said.ref:
                holder = await messages.find(self._conn, said.ref)
                if holder and holder.id > self._after:
                    raise BadLine(said.line, 'an earlier message has the same "id"; change one')

    async def _new(self, said: MessageEntry, learn: bool) -> NewMessage:
        owner = await self._directory.account(said.owner)
        learn = learn and not owner.paused
        if learn:
            await self._directory.refuse_widening(said)
            self._result.model_calls += 1
        return NewMessage(
            await self._directory.thread(said.place, *said.thread),
            owner.id,
            said.text,
            not_after_now(said.said_at, self._result),
            said.ref,
            said.from_bot,
            said.was_open,
            said.thread_only,
            learn=learn,
            tool_results=said.tool_results if said.from_bot else "",
        )

    def _count(self, standing: Standing, added: MessageId | None) -> MessageId | None:
        if isinstance(standing, Known):
            self._result.known += 1
            return standing.id
        if isinstance(standing, Skip):
            self._result.skipped[standing] += 1
            return None
        if added is None:  # stored or erased by someone else since it was looked up
            raise GaveWay
        self._result.messages += 1
        return added


def _exchange(said: MessageEntry) -> int:
    """Name a person's side of a thread, in few bytes: a file can have very many."""
    return hash((said.owner, said.place.room, said.thread))
