"""What stands under the last part of an answer: a status, a Stop button, or the thumbs."""

from dataclasses import dataclass

from rapport_memory.ids import MessageId, TurnId

ANSWER_ACTION = "answer:"  # begins the action of each of these buttons


@dataclass(frozen=True)
class Footer:
    """A renderer draws what is set. Each button's action goes to `EventSink.pressed`."""

    status: str = ""  # plain text, such as "Searching my memory"
    stop: str = ""
    up: str = ""
    down: str = ""

    @classmethod
    def while_writing(cls, turn_id: TurnId) -> "Footer":
        return cls(stop=f"{ANSWER_ACTION}stop:{turn_id}")

    @classmethod
    def with_thumbs(cls, reply_id: MessageId) -> "Footer":
        return cls(up=f"{ANSWER_ACTION}up:{reply_id}", down=f"{ANSWER_ACTION}down:{reply_id}")


NO_FOOTER = Footer()
