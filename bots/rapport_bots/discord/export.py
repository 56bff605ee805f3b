"""Read DiscordChatExporter's JSON: a file for each channel or thread, or for a partition of one."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from discord import ChannelType

from rapport_bots.discord import channels
from rapport_bots.discord.messages import MessageParser, name_of
from rapport_bots.discord.rest import ErrorCode, Json, RestClient
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.exports import WRONG_SHAPE, ExportedRoom, ExportEntry, WorkspaceExport
from rapport_bots.platform.retries import with_retries
from rapport_memory.db.talk import Talk
from rapport_memory.errors import RapportError
from rapport_memory.refs import MessageRef, RoomKind, RoomRef, ThreadRef
from rapport_memory.transfer import json_stream
from rapport_memory.transfer.files import Member
from rapport_memory.transfer.formats import discord_header
from rapport_memory.transfer.results import Skip, Unread

PATIENCE_SECONDS = 600  # with rate limits
NO_TOKEN = (
    "DISCORD_TOKEN is not set, and the export holds no permissions, so its channels count as "
    "closed. Import it again with the token, to open those that are open."
)
_ID = re.compile(r"[0-9]{1,20}")
_TYPES = {
    "DirectTextChat": ChannelType.private.value,
    "DirectGroupTextChat": ChannelType.group.value,
    "GuildNewsThread": ChannelType.news_thread.value,
    "GuildPublicThread": ChannelType.public_thread.value,
    "GuildPrivateThread": ChannelType.private_thread.value,
    "GuildForum": ChannelType.forum.value,
}
_DIRECT = (ChannelType.private.value, ChannelType.group.value)
_FORUMS = (ChannelType.forum.value, ChannelType.media.value)
_SPOKEN = ("Default", "Reply", "0", "19")  # a type that the exporter has no name for is a number


@dataclass
class _Exported:
    """A channel or thread, described as the API does, and the files with its messages."""

    guild: str
    channel: Json = field(repr=False)
    parent_name: str = field(repr=False)
    files: list[Member] = field(default_factory=list)

    @property
    def thread(self) -> ThreadRef:
        return channels.thread_of(self.guild, self.channel)


async def read_export(members: Sequence[Member], rest: RestClient | None) -> WorkspaceExport:
    """List the rooms of an export. With a client, those of the bot's servers that still exist."""
    export = WorkspaceExport()
    listed = _list(members, export)
    known = {key: each.channel for key, each in listed.items()}
    if rest:
        listed = await _bring_up_to_date(listed, known, export, rest)
    elif listed:
        export.notes.append(NO_TOKEN)
    names = {key: channel["name"] for key, channel in known.items()}
    parser = MessageParser(await rest.bot_id() if rest else "0", channel=known.get)
    reader = _Reader(parser, known, export)
    rooms: dict[RoomRef, list[_Exported]] = defaultdict(list)
    for each in listed.values():
        rooms[each.thread.room].append(each)
    for room, parts in rooms.items():
        kind = RoomKind.CLOSED if channels.is_private_thread(parts[0].channel) else None
        name = names.get(room.key) or parts[0].parent_name
        export.rooms.append(ExportedRoom(room, name, kind, partial(reader.read, parts)))
    return export


def _list(members: Sequence[Member], export: WorkspaceExport) -> dict[str, _Exported]:
    listed: dict[str, _Exported] = {}
    direct = set()
    for member in members:
        header = discord_header(member) or {"guild": {}, "channel": {}}
        guild, about = str(header["guild"].get("id")), header["channel"]
        key, kind, parent = (str(about.get(name)) for name in ("id", "type", "categoryId"))
        number = int(kind) if _ID.fullmatch(kind) else _TYPES.get(kind, ChannelType.text.value)
        channel = {"id": key, "type": number, "parent_id": parent, "name": str(about.get("name"))}
        each = _Exported(guild, channel, str(about.get("category") or ""))
        if number in _DIRECT or guild == "0":
            direct.add(key)
        elif all(map(_ID.fullmatch, (guild, key, each.thread.channel))):
            listed.setdefault(key, each).files.append(member)
        else:
            export.unread.append(Unread(str(member.path), "its server or channel has no id"))
    export.note("DMs and group DMs, which are never imported", len(direct))
    return listed


async def _bring_up_to_date(
    listed: dict[str, _Exported], known: dict[str, Json], export: WorkspaceExport, rest: RestClient
) -> dict[str, _Exported]:
    """Leave out other servers and deleted channels, and put what Discord says into `known`."""

    async def get(path: str) -> Json | PermanentError:
        try:
            found: Json = await with_retries(partial(rest.get, path), PATIENCE_SECONDS)
        except PermanentError as refusal:
            return refusal
        return found

    await with_retries(rest.bot_id, PATIENCE_SECONDS)  # a wrong token fails here
    guilds = {each.guild for each in listed.values()}
    ours = {g for g in guilds if not isinstance(await get(f"/guilds/{g}/roles"), PermanentError)}
    if guilds and not ours:
        raise RapportError(
            "The bot of DISCORD_TOKEN is not in this export's server, so nobody there could recall "
            "it. Invite the bot first."
        )
    export.note("Servers that the bot is not in, left out", len(guilds - ours))
    listed = {key: each for key, each in listed.items() if each.guild in ours}
    deleted = set()
    for key in {*listed, *(each.thread.channel for each in listed.values())}:
        match await get(f"/channels/{key}"):
            case PermanentError() as refusal if str(refusal) == ErrorCode.UNKNOWN_CHANNEL:
                deleted.add(key)
            case dict() as channel:
                known[key] = {"parent_id": None} | channel
    export.note("Channels and threads deleted since, left out", len(deleted & listed.keys()))
    return {k: replace(e, channel=known[k]) for k, e in listed.items() if k not in deleted}


@dataclass(frozen=True)
class _Reader:
    parser: MessageParser
    channels: dict[str, Json]
    export: WorkspaceExport

    async def read(self, parts: Sequence[_Exported]) -> AsyncIterator[ExportEntry]:
        for part, member in [(each, file) for each in parts for file in each.files]:
            with member.text() as text:
                fields = json_stream.fields(text, streamed="messages")
                values = next(value for name, value in fields if name == "messages")
                for where, message in json_stream.objects(str(member.path), values):
                    for entry in self._entries(where, message, part):
                        yield entry

    def _entries(self, where: str, message: Json | Unread, part: _Exported) -> list[ExportEntry]:
        if isinstance(message, Unread):
            return [message]
        try:
            if str(message["type"]) not in _SPOKEN:
                return [Skip.BOT if message["author"].get("isBot") else Skip.NOTICE]
            author = _user(message["author"])
            if message["author"].get("isBot"):
                return [Skip.BOT]
            if message["author"].get("name") == "Deleted User":  # one id stands for them all
                return [Skip.DEACTIVATED]
            roles = frozenset(str(role["id"]) for role in message["author"].get("roles") or ())
            self.export.roles[channels.account_of(author)] = roles
            return [
                self._talk(message, author, part),
                *[Skip.FILE] * len(message.get("attachments") or ()),
            ]
        except WRONG_SHAPE:
            return [Unread(where, "it is not shaped like a message")]

    def _talk(self, message: Json, author: Json, part: _Exported) -> Talk:
        key, thread, channel = _id(message["id"]), part.thread, part.channel["id"]
        parent = self.channels.get(thread.channel)
        # A thread's first message lies in its channel, or in a forum, which has no file, in itself.
        if key == thread.key and parent and parent["type"] not in _FORUMS:
            channel = thread.channel
        mentions = [_user(each) for each in message.get("mentions") or ()]
        said = {"author": author, "content": message["content"], "mentions": mentions}
        text = self.parser.text(said | {"channel_id": part.channel["id"]})
        if key == channel and not text.startswith(title := part.channel["name"]):
            text = f"{title}\n{text}".strip()  # a forum post's title is often its question
        time = datetime.fromisoformat(message["timestamp"])
        return Talk(
            MessageRef(channel, key),
            thread,
            channels.account_of(author),
            name_of(author),
            text,
            (time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC),
        )


def _user(exported: Json) -> Json:
    key = _id(exported["id"])
    return {"id": key, "username": exported.get("nickname") or exported.get("name") or key}


def _id(value: object) -> str:
    if not _ID.fullmatch(str(value)):
        raise ValueError("not an id")
    return str(value)
