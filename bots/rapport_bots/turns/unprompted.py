"""Queue turns that no platform message began: a fixed text, or a question on someone's behalf.

Each is a row of `turns` like any other, so it waits for its thread's lease and is posted once.
Call these inside the transaction that makes the turn due. Both return its `ref`, and clearing its
payload calls it off, as erasing its account does. If the platform refuses the post, the account
is told in their DM.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import uuid4

from rapport_bots.platform.events import Quote
from rapport_bots.turns.payload import TurnPayload
from rapport_memory.db import messages, turns
from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, MessageId
from rapport_memory.jobs import Jobs
from rapport_memory.records import Thread
from rapport_memory.refs import UNPROMPTED, MessageRef


async def queue_notice(
    conn: Connection,
    jobs: Jobs,
    thread: Thread,
    account_id: AccountId,
    markdown: str,
    *,
    pings: bool = False,
    due_at: datetime | None = None,
    confirms: MessageId | None = None,
    change: str = "",
) -> MessageRef:
    """Have a text posted, which is not stored as a message. A ping joins its first paragraph.

    If it appears long after `due_at`, by default now, it says so.
    """
    ref = _new_ref(thread)
    payload = TurnPayload(
        due_at=_timestamp(due_at), notice=markdown, pings=pings, confirms=confirms, change=change
    )
    await turns.add_notice(conn, thread.id, account_id, ref, payload.dump())
    await jobs.answer(conn, thread)
    return ref


async def queue_question(
    conn: Connection,
    jobs: Jobs,
    thread: Thread,
    account_id: AccountId,
    text: str,
    *,
    source: MessageId | None = None,
    quotes: Sequence[Quote] = (),
    heading: str = "",
    pings: bool = False,
    due_at: datetime | None = None,
) -> MessageRef:
    """Have the model answer `text` as that account's message. Call it behind the fence.

    The audience rule, access and limits apply as they stand when it runs. The text and its answer
    stay in their thread, teach nothing, and are erased when `source` is erased or changed. Tools
    can tell such a turn by `Turn.is_unprompted`. Give a `heading` with `pings`.
    """
    ref = _new_ref(thread)
    question = messages.NewMessage(
        thread,
        account_id,
        text,
        datetime.now(UTC),
        ref,
        was_open=False if thread.ref.room.is_direct else None,  # None has its readers looked up
        thread_only=True,
        parent_id=source,
    )
    payload = TurnPayload(tuple(quotes), due_at=_timestamp(due_at), heading=heading, pings=pings)
    await turns.add_question(conn, question, ref, payload.dump())
    await jobs.answer(conn, thread)
    return ref


def _new_ref(thread: Thread) -> MessageRef:
    return MessageRef(thread.ref.channel, f"{UNPROMPTED}{uuid4().hex}")


def _timestamp(due_at: datetime | None) -> float:
    return (due_at or datetime.now(UTC)).timestamp()
