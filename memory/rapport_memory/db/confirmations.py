"""What a person was last asked to confirm. It is kept for a short while, and good for one use."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from rapport_memory.db.database import Connection
from rapport_memory.ids import AccountId, FactId, ItemId, MessageId, RoomId, ThreadId
from rapport_memory.refs import SpaceRef


class PendingAction(StrEnum):
    FORGET = "forget"
    FORGET_THREAD = "forget thread"
    FORGET_ALL = "forget all"
    FORGET_WORDS = "forget words"
    SHARE_ALL = "share all"


@dataclass(frozen=True)
class Confirmation:
    """An action that waits for a yes, with the ids that it would act on."""

    action: PendingAction  # stored in the column `deed`
    topics: list[int] = field(default_factory=list)
    message_ids: list[MessageId] = field(default_factory=list)
    newest_fact: FactId | None = None
    thread_id: ThreadId | None = None
    linked_id: AccountId | None = None  # the linked account that the question named
    space: SpaceRef | None = None
    room_id: RoomId | None = None
    words: str = field(default="", repr=False)  # that an admin would erase for everyone
    item_ids: list[ItemId] = field(default_factory=list)


async def ask(
    conn: Connection, account_id: AccountId, pending: Confirmation, lifetime: timedelta
) -> int:
    """Store a question in place of the account's earlier one, and return its id."""
    question_id: int = await conn.value(
        """INSERT INTO confirmations (account_id, expires_at, deed, topics, message_ids,
            newest_fact, thread_id, linked_id, space, room_id, words, item_ids)
        VALUES (%(account)s, now() + %(life)s, %(action)s, %(topics)s, %(message_ids)s,
            %(newest_fact)s, %(thread_id)s, %(linked_id)s, %(space)s, %(room_id)s, %(words)s,
            %(item_ids)s)
        ON CONFLICT (account_id) DO UPDATE
        SET (id, expires_at, deed, topics, message_ids, newest_fact, thread_id, linked_id, space,
                room_id, words, item_ids)
            = (DEFAULT, excluded.expires_at, excluded.deed, excluded.topics, excluded.message_ids,
                excluded.newest_fact, excluded.thread_id, excluded.linked_id, excluded.space,
                excluded.room_id, excluded.words, excluded.item_ids)
        RETURNING id""",
        vars(pending)
        | {
            "account": account_id,
            "life": lifetime,
            "action": pending.action.value,
            "space": pending.space and str(pending.space),
            "words": conn.cipher.encrypt(pending.words) if pending.words else None,
        },
    )
    return question_id


async def take(
    conn: Connection,
    account_id: AccountId,
    question_id: int | None = None,
    among: Collection[PendingAction] = tuple(PendingAction),
) -> Confirmation | None:
    """Remove and return an account's open question. With an id, only if it is still that one."""
    row = await conn.row(
        """DELETE FROM confirmations
        WHERE account_id = %s AND id = coalesce(%s, id) AND deed = ANY(%s) AND expires_at > now()
        RETURNING deed, topics, message_ids, newest_fact, thread_id, linked_id, space, room_id,
            words, item_ids""",
        [account_id, question_id, [action.value for action in among]],
    )
    if row is None:
        return None
    action, space = PendingAction(row.pop("deed")), row.pop("space")
    row["words"] = conn.decrypt(row["words"])
    return Confirmation(action, space=SpaceRef.parse(space) if space else None, **row)


async def sweep(conn: Connection) -> None:
    """Delete the questions that were never answered."""
    await conn.execute("DELETE FROM confirmations WHERE expires_at < now()")
