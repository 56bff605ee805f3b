"""The job queue, on Procrastinate. A job only wakes a worker: the tables say what is pending."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import procrastinate
from procrastinate.connector import Notify
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import get_channel_for_queues

from rapport_memory.db import queue
from rapport_memory.db.database import Connection, Database
from rapport_memory.ids import ReminderId, ThreadId
from rapport_memory.records import Thread
from rapport_memory.refs import Platform

BACKGROUND = "background"  # the other queues are named after the platform that they need


def channel_of(name: str) -> str:
    """Name the channel on which PostgreSQL tells of a queue's new jobs."""
    [channel] = get_channel_for_queues([name])
    return channel


class Connector(procrastinate.PsycopgConnector):
    """Its workers are woken by `notify`. Each would otherwise open a connection, and ping it."""

    def __init__(self) -> None:
        super().__init__()
        self._workers: dict[Notify, set[str]] = {}

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        self._workers[on_notification] = set(channels)
        try:
            await asyncio.Event().wait()
        finally:
            del self._workers[on_notification]

    async def notify(self, channel: str) -> None:
        for on_notification, channels in list(self._workers.items()):
            if channel in channels:
                await on_notification(channel=channel, payload=json.dumps({"type": "job_inserted"}))


class Queue:
    """Queues jobs on the caller's connection, so that they commit with its transaction."""

    def __init__(self, connector: Connector) -> None:
        self.connector = connector
        self.app = procrastinate.App(connector=connector)

    async def answer(self, conn: Connection, thread: Thread) -> None:
        if thread.ref.platform is not Platform.LOCAL:  # a terminal answers its own
            await self._defer(conn, thread.ref.platform, "answer", thread_id=thread.id)

    async def answer_again(
        self, conn: Connection, platform: Platform, thread: ThreadId, is_begun: bool
    ) -> None:
        """Wake a thread that no worker attends to.

        An answer that was begun goes before any backlog: someone is looking at half of it.
        """
        await self._wake(conn, platform, "answer", int(is_begun), thread_id=thread)

    async def check_rooms(self, conn: Connection, platform: Platform) -> None:
        await self._wake(conn, platform, "check_rooms", platform=platform.value)

    async def remind(self, conn: Connection, platform: Platform, reminder_id: ReminderId) -> None:
        if platform is not Platform.LOCAL:
            await self._wake(conn, platform, "remind", 1, reminder_id=reminder_id)

    async def index_and_learn(self, conn: Connection) -> None:
        await self._wake(conn, BACKGROUND, "digest")

    async def expire(self, conn: Connection) -> None:
        await self._wake(conn, BACKGROUND, "expire")

    async def _wake(
        self, conn: Connection, name: str, task: str, priority: int = 0, /, **arguments: str | int
    ) -> None:
        """Queue a job, unless an identical one is waiting.

        If that one runs before the caller commits, the worker's next sweep finds the work.
        """
        if not await queue.is_waiting(conn, task, arguments, priority):
            await self._defer(conn, name, task, priority, **arguments)

    async def _defer(
        self, conn: Connection, name: str, task: str, priority: int = 0, /, **arguments: str | int
    ) -> None:
        deferrer = self.app.configure_task(
            task, queue=str(name), priority=priority, connection=conn.raw
        )
        try:
            await deferrer.defer_async(**arguments)
        except ConnectorException as error:
            raise error.__cause__ or error from None  # callers know an outage by the driver's error


@asynccontextmanager
async def open_queue(db: Database) -> AsyncIterator[Queue]:
    jobs = Queue(Connector())
    async with jobs.app.open_async(db.pool):
        yield jobs
