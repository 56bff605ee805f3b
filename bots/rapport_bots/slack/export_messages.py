"""Read the messages of a Slack export, whose text is written as a live message's is."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field

from rapport_bots.platform.exports import WRONG_SHAPE, ExportEntry
from rapport_bots.slack import messages
from rapport_bots.slack.api import Json
from rapport_bots.slack.directory import SYSTEM_USERS, BotIdentity, SlackUser
from rapport_memory.db.talk import Talk
from rapport_memory.refs import MessageRef, RoomRef, ThreadRef
from rapport_memory.transfer import json_stream
from rapport_memory.transfer.files import Member
from rapport_memory.transfer.results import Skip, Unread

ID = re.compile(r"[A-Z][A-Z0-9]{1,30}")
_TS = re.compile(r"[0-9]{9,10}\.[0-9]{6}")
_FILE_TOKEN = re.compile(r"[?&]t=xox[a-z]-[\w-]+")  # with it, anyone can download the file


@dataclass
class ExportDirectory:
    """The `Names` that an export lists."""

    me: BotIdentity
    people: dict[str, SlackUser] = field(default_factory=dict)
    channels: dict[str, Json] = field(default_factory=dict)

    async def identity(self) -> BotIdentity:
        return self.me

    async def person(self, user: str) -> SlackUser:
        return self.people.get(user) or SlackUser(user)

    async def channel_label(self, channel: str) -> Json:
        return self.channels.get(channel, {})


def objects_in(member: Member) -> Iterator[tuple[str, Json | Unread]]:
    """Yield each object of a file's list, or why it cannot be read, with where it is."""
    if not member.size:
        yield str(member.path), Unread(str(member.path), "it is empty")
    with member.text() as text:
        yield from json_stream.objects(str(member.path), json_stream.lenient_values(text))


async def read_days(
    days: Sequence[Member], room: RoomRef, directory: ExportDirectory
) -> AsyncIterator[ExportEntry]:
    for day in days:
        for where, message in objects_in(day):
            if isinstance(message, Unread):
                yield message
                continue
            try:
                entry = await _entry(where, message, room, directory)
                files = len(message.get("files") or ()) if isinstance(entry, Talk) else 0
            except WRONG_SHAPE:
                entry, files = Unread(where, "it is not shaped like a message"), 0
            for each in (entry, *[Skip.FILE] * files):
                yield each


async def _entry(
    where: str, message: Json, room: RoomRef, directory: ExportDirectory
) -> ExportEntry:
    key, root = message.get("ts"), message.get("thread_ts") or ""
    if not (isinstance(key, str) and _TS.fullmatch(key) and _TS.fullmatch(root or key)):
        return Unread(where, 'its "ts" or "thread_ts" is not a time')
    if not messages.was_said(message):
        return Skip.BOT if message.get("subtype") == "bot_message" else Skip.NOTICE
    user = message.get("user", "")
    listed = directory.people.get(user)
    # A person who writes through an app gets its `bot_id`, and keeps their name.
    is_app = message.get("bot_id") and (message.get("username") or not listed)
    if is_app or not messages.is_spoken(message) or user in (*SYSTEM_USERS, directory.me.user):
        return Skip.BOT
    if not ID.fullmatch(user):
        return Unread(where, 'its "user" is not an id')
    stranger = {"id": user, "profile": message.get("user_profile")}
    person = listed or SlackUser.read(stranger, directory.me.team)
    if person.is_bot or not person.is_active:
        return Skip.BOT if person.is_bot else Skip.DEACTIVATED
    text, _ = await messages.text_of(message, directory)
    return Talk(
        MessageRef(room.key, key),
        ThreadRef(room, room.key, root),
        directory.me.account(user),
        str(person.name),
        _FILE_TOKEN.sub("", text),
        messages.time_of(key),
    )
