"""The store for another program, kept open on an event loop of its own.

A graph runs its synchronous nodes in its loop's thread pool, where they wait for the store. On that
same loop the store would wait for those threads in turn, and neither would ever go on.
"""

import asyncio
from concurrent.futures import Future
from threading import Thread

from rapport_memory.db import store_items
from rapport_memory.store import MemoryStore
from rapport_service.settings import load_settings
from rapport_service.wiring import open_core


class StoreThread:
    """Gives a `MemoryStore` to one `with` or `async with` block, and closes it afterwards."""

    def __init__(self) -> None:
        self._opened = Future[MemoryStore]()
        self._closing = Future[None]()
        self._closed = Future[None]()
        for future in (self._opened, self._closing, self._closed):
            future.set_running_or_notify_cancel()  # so that a cancelled caller cannot cancel it
        self._thread = Thread(target=self._run, name="rapport-store", daemon=True)

    def __enter__(self) -> MemoryStore:
        self._thread.start()
        try:
            return self._opened.result()
        except BaseException:
            self._closing.set_result(None)
            raise

    def __exit__(self, *_: object) -> None:
        self._closing.set_result(None)
        self._closed.result()

    async def __aenter__(self) -> MemoryStore:
        self._thread.start()
        try:
            store = await asyncio.wrap_future(self._opened)
        except BaseException:
            self._closing.set_result(None)
            raise
        store.callers_loop = asyncio.get_running_loop()
        return store

    async def __aexit__(self, *_: object) -> None:
        self._closing.set_result(None)
        await asyncio.wrap_future(self._closed)

    def _run(self) -> None:
        try:
            asyncio.run(self._hold())
        except BaseException as error:
            (self._closed if self._opened.done() else self._opened).set_exception(error)
        else:
            self._closed.set_result(None)

    async def _hold(self) -> None:
        async with open_core(load_settings()) as core, core.memory.index.catching_up():
            async with core.memory.db.connection() as conn:  # there may be no worker to do it
                await store_items.sweep(conn)
            self._opened.set_result(core.memory.store)
            await asyncio.wrap_future(self._closing)
