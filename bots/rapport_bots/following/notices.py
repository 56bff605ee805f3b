"""What a channel is told when following starts and stops, and what admins are told of it."""

import math

from rapport_bots.access.policy import Policy
from rapport_bots.commands.phrases import pluralize, space_word
from rapport_memory.db.follows import Follow, Kept
from rapport_memory.records import Room
from rapport_memory.refs import RoomKind, ThreadRef

STOPPED = (
    "**I have stopped following this channel.** From now on I keep only the conversations that I "
    "am part of. What I kept so far stays until an admin erases it, and `/memory forget` erases "
    "your own."
)


def started(room: Room, place: ThreadRef, policy: Policy, days: int) -> str:
    """Write the notice: what is kept, who can hear it, and how to stay out."""
    past = f", and I am fetching the last {pluralize(days, 'day')} too" if days else ""
    retention = math.ceil(policy.retention_days)
    kept_for = f" for {pluralize(retention, 'day')}" if retention else ""
    return (
        "**An admin has asked me to follow this channel.** I still answer only when addressed.\n\n"
        f"- **What I keep:** all that people write here and in its threads from now on{past}. It "
        f"is stored{kept_for}, and my language model reads it for facts about the team's work. I "
        "build no profile of anyone from it, and open no file unless I am called in.\n"
        f"- **Who can hear it:** {_hearers(room, place, policy)}\n"
        "- **To stay out:** `/memory pause` stops me keeping your messages, and `/memory forget` "
        "erases them. If you have no slash commands here, mention me and write `memory pause`. "
        "Editing or deleting a message also changes my copy."
    )


def _hearers(room: Room, place: ThreadRef, policy: Policy) -> str:
    own = "Your own words can also come up in your DM with me."
    if room.kind is RoomKind.OPEN and policy.team.includes(place):
        return (
            f"I may quote it, with your name, to any member of this {space_word(place.platform)}, "
            "in other channels too, but not where a guest or an outsider could read my answer."
        )
    if room.kind is RoomKind.OPEN:
        return (
            "I may quote it, with your name, only in this channel. Your own words can also come "
            "up when you ask me elsewhere."
        )
    guests = ", its guests included" if room.kind is RoomKind.EXTERNAL else ""
    return f"I may quote it, with your name, only to this channel{guests}. {own}"


def status(follow: Follow, kept: Kept, *, learns: bool) -> str:
    """Describe a followed channel to an admin, in counts and dates."""
    if follow.since is None:
        if follow.is_announcing:
            return "Waiting for its notice to be posted. Nothing is kept until then."
        return "Not followed: its notice could not be posted. Let me post there, and follow again."
    lines = [f"Followed since {follow.since:%Y-%m-%d}: {kept_in_words(kept)}."]
    if not learns:
        lines.append("This model is not trusted with team facts, so messages are only recalled.")
    elif kept.waiting:
        lines.append(f"Still to be read for facts: {pluralize(kept.waiting, 'message')}.")
    if fill := follow.backfill:
        days = pluralize((fill.until - fill.since).days, "day")
        so_far = f"{pluralize(fill.count, 'message')} fetched"
        if fill.reached and (fill.is_running or fill.error):
            so_far += f", back to {max(fill.reached, fill.since):%Y-%m-%d}"
        if fill.is_running:
            state = f"is waiting (error: {fill.error})" if fill.error else "is running"
        else:
            state = f"failed (error: {fill.error})" if fill.error else "is done"
        lines.append(f"The back-fill of {days} {state}: {so_far}.")
        if fill.error and not fill.is_running:
            lines.append("Mend that, and type /rapport follow with the days again.")
    return " ".join(lines)


def kept_in_words(kept: Kept) -> str:
    return f"{pluralize(kept.messages, 'message')} and {pluralize(kept.facts, 'team fact')}"
