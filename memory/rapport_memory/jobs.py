"""The job queue's interface. A job only wakes a worker: the tables say what is to be done."""

from typing import Protocol

from rapport_memory.db.database import Connection
from rapport_memory.ids import ReminderId
from rapport_memory.records import Thread
from rapport_memory.refs import Platform


class Jobs(Protocol):
    """Each call queues inside the caller's transaction."""

    async def answer(self, conn: Connection, thread: Thread) -> None:
        """Have a thread's waiting turns answered."""

    async def index_and_learn(self, conn: Connection) -> None:
        """Have whatever waits to be indexed or learned taken up."""

    async def check_rooms(self, conn: Connection, platform: Platform) -> None:
        """Have a platform's invalidated rooms looked up."""

    async def remind(self, conn: Connection, platform: Platform, reminder_id: ReminderId) -> None:
        """Have a reminder fired if it is due. Either way, workers then look at what is due next."""
