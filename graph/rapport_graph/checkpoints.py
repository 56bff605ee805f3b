"""LangGraph's PostgreSQL checkpointer, made an encrypted cache that erasing can rely on."""

from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from rapport_memory.db import fence, threads
from rapport_memory.db.database import Connection, Database
from rapport_memory.encryption import Cipher
from rapport_memory.records import Thread


def config_for(thread: Thread) -> RunnableConfig:
    return {"configurable": {"thread_id": str(thread.id), "thread": thread}}


class FencedSaver(BaseCheckpointSaver[int]):
    """Keeps only a thread's latest checkpoint.

    It drops a write that an erasure or a newer checkpoint has overtaken. Nothing is lost by that,
    since the next turn reads what the checkpoint lacks from the thread's messages.
    """

    def __init__(self, db: Database) -> None:
        super().__init__(serde=EncryptedSerializer(_Cipher(db.cipher)))
        self._db = db

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        async with self._db.connection() as conn:
            return await self._on(conn).aget_tuple(config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if "saved_through" not in new_versions:
            return config
        thread: Thread = config["configurable"]["thread"]
        async with self._db.fenced(thread.room_id) as conn:
            if not await fence.is_intact(conn, thread):
                return config
            parent = config["configurable"].get("checkpoint_id")
            if await threads.lock_checkpoint(conn, thread.id) not in (None, parent):
                return config
            await threads.drop_checkpoints(conn, [thread.id])
            every_channel = checkpoint["channel_versions"]
            return await self._on(conn).aput(config, checkpoint, metadata, every_channel)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """Keep nothing of an unfinished step: a turn that fails starts again from its question."""

    def _on(self, conn: Connection) -> AsyncPostgresSaver:
        # One for each use, because a saver runs all its calls under a single lock.
        return AsyncPostgresSaver(conn.raw, serde=self.serde)


class _Cipher:
    def __init__(self, cipher: Cipher) -> None:
        self._cipher = cipher

    def encrypt(self, plaintext: bytes) -> tuple[str, bytes]:
        return "aes-gcm", self._cipher.encrypt_bytes(plaintext)

    def decrypt(self, ciphername: str, ciphertext: bytes) -> bytes:
        return self._cipher.decrypt_bytes(ciphertext)
