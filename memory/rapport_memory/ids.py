"""Database ids, one type for each table so that they cannot be mixed up."""

from typing import NewType

AccountId = NewType("AccountId", int)
RoomId = NewType("RoomId", int)
ThreadId = NewType("ThreadId", int)
MessageId = NewType("MessageId", int)
FactId = NewType("FactId", int)
TurnId = NewType("TurnId", int)
FileId = NewType("FileId", int)
ReminderId = NewType("ReminderId", int)
ItemId = NewType("ItemId", int)
