"""Which channels take part in team memory."""

from dataclasses import dataclass

from rapport_memory.refs import RoomRef, ThreadRef

EVERY_CHANNEL = "*"


@dataclass(frozen=True)
class TeamMemory:
    """The operator's choice. A channel that is left out neither gives nor takes."""

    is_on: bool = False
    left_out: frozenset[str] = frozenset()  # channel ids, or `EVERY_CHANNEL`

    def includes(self, place: ThreadRef) -> bool:
        """Say whether a place takes part. This is what `NewMessage.for_team` is set to.

        Whether its room is open is a separate matter, which the audience rule looks at.
        """
        return self.includes_room(place.room) and place.channel not in self.left_out

    def includes_room(self, room: RoomRef) -> bool:
        return self.is_on and self.left_out.isdisjoint((room.key, EVERY_CHANNEL))


NO_TEAM_MEMORY = TeamMemory()
