"""Why something was erased, as the record of erasures gives it."""

from dataclasses import dataclass
from enum import StrEnum

from rapport_memory.ids import AccountId


class Reason(StrEnum):
    FORGET = "forget"
    FORGET_THREAD = "forget thread"
    FORGET_ALL = "forget all"
    ADMIN = "admin"
    ADMIN_FORGET = "admin forget"
    OPERATOR = "operator"
    NOTE = "note"
    DELETED = "message deleted"
    EDITED = "message edited"
    FILE_DELETED = "file deleted"
    CHANNEL_DELETED = "channel deleted"
    UNFOLLOWED = "unfollowed"
    DEPARTED = "departed"
    RETENTION = "retention"


@dataclass(frozen=True)
class Cause:
    reason: Reason
    whose: AccountId | None = None  # set where the request names a person
    by: AccountId | None = None  # None: the operator, the platform or the clock

    @property
    def may_surprise(self) -> bool:
        """Whether those whose words go are still there, and were shown no count of what goes."""
        is_own_request = self.by is not None and self.by == self.whose
        return not (is_own_request or self.reason in (Reason.OPERATOR, Reason.DEPARTED))
