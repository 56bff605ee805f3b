"""What the fake Discord holds: one server, its people, channels and messages."""

import itertools
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

EPOCH_MS = 1_420_070_400_000
TEXT, DM, VOICE, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 2, 11, 12, 15
ADD_REACTIONS, VIEW, SEND, READ_HISTORY = 1 << 6, 1 << 10, 1 << 11, 1 << 16
MANAGE_GUILD, OPEN_THREADS, SEND_IN_THREADS = 1 << 5, 1 << 35, 1 << 38
CONNECT = 1 << 20
USUAL = ADD_REACTIONS | VIEW | SEND | READ_HISTORY | OPEN_THREADS | SEND_IN_THREADS
SUPPRESS_EMBEDS, EPHEMERAL, COMPONENTS_V2 = 1 << 2, 1 << 6, 1 << 15
OBFUSCATED = 1 << 17
VOICE_MESSAGE = "voice-message.ogg"
LONG_AGO = "2024-01-01T00:00:00+00:00"


class ApiError(Exception):
    def __init__(self, status, code):
        self.status, self.code = status, code


class File(NamedTuple):
    id: str
    name: str
    media_type: str
    content: bytes


@dataclass
class Channel:
    id: str
    name: str
    type: int = TEXT
    parent: str | None = None
    recipient: str | None = None
    overwrites: list = field(default_factory=list)
    archived: bool = False
    archived_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    owner: str | None = None  # of a thread
    last_message: str | None = None  # which may have been deleted since
    nsfw: bool = False
    messages: dict = field(default_factory=dict)

    @property
    def is_thread(self):
        return self.type in (PUBLIC_THREAD, PRIVATE_THREAD)


@dataclass(eq=False)
class Message:
    key: str
    author: str
    place: Channel = field(repr=False)
    text: str = ""
    flags: int = 0
    reply_to: "Message | None" = field(default=None, repr=False)
    forwarded: str | dict | None = None  # its text, or its fields
    forwarded_files: list = field(default_factory=list)
    files: list = field(default_factory=list)
    components: list = field(default_factory=list)
    embeds: list = field(default_factory=list)
    reactions: list = field(default_factory=list)
    edited_at: str | None = None
    question: str | None = None  # the key of the message that it answers, read from its nonce
    streaming = False

    @property
    def channel(self):
        """The channel or DM; for a message in a thread, the channel that the thread hangs from."""
        return self.place.parent or self.place.id

    @property
    def thread(self):
        """The thread's id, which is its root message's key."""
        return self.place.id if self.place.is_thread else None


class World:
    def __init__(self):
        self._last_id, self._backdated = 0, itertools.count()
        self.url = ""
        self.token = "fake.discord.token"
        self.guild, self.bot, self.bot_role, self.manager_role = (self.new_id() for _ in range(4))
        self.users, self.members, self.roles, self.channels = {}, {}, {}, {}
        self.add_role("@everyone", USUAL | CONNECT, self.guild)
        self.add_role("Managers", MANAGE_GUILD, self.manager_role)
        self.add_role("Rapport", 0, self.bot_role)
        self.roles[self.bot_role] |= {"managed": True, "tags": {"bot_id": self.bot}}
        self.add_user("Rapport", [self.bot_role], self.bot, bot=True)
        self.owner = self.add_user("Owner")
        self.in_guild = True
        self.content_intent = True  # the switches of the developer portal
        self.public = False
        self.interactions_url = None
        self.closed_dms = set()
        self.signature = 0  # raise it to expire every attachment URL handed out so far
        self.pings, self.unfurls = [], []

    def new_id(self, age=0):
        stamp = (int((time.time() - age) * 1000) - EPOCH_MS) << 22
        if age:
            return str(stamp + next(self._backdated))
        self._last_id = max(self._last_id + 1, stamp)
        return str(self._last_id)

    def add_role(self, name, permissions=0, key=None):
        key = key or self.new_id()
        self.roles[key] = {"id": key, "name": name, "permissions": str(permissions)}
        return key

    def add_user(self, name, roles=(), key=None, bot=False):
        key = key or self.new_id()
        self.users[key] = {"id": key, "username": name.lower(), "global_name": name, "bot": bot}
        self.users[key] |= {"discriminator": "0", "avatar": None}
        self.members[key] = list(roles)
        return key

    def add_channel(self, name, key=None, **details):
        channel = Channel(key or self.new_id(), name, **details)
        self.channels[channel.id] = channel
        return channel

    def dm(self, user):
        known = (each for each in self.channels.values() if each.recipient == user)
        return next(known, None) or self.add_channel("", type=DM, recipient=user)

    def permissions(self, user, channel):
        if channel.type == DM:
            return USUAL
        roles = self.members.get(user, [])
        granted = 0
        for role in (self.guild, *roles):
            granted |= int(self.roles[role]["permissions"])
        overwrites = self.channels[channel.parent or channel.id].overwrites
        for layer in ([self.guild], roles, [user]):
            applying = [each for each in overwrites if each["id"] in layer]
            for each in applying:
                granted &= ~int(each["deny"])
            for each in applying:
                granted |= int(each["allow"])
        return granted

    def note_side_effects(self, message, body):
        """Record whom a post or an edit pings, and whether its links unfurl."""
        everything = {"parse": ["everyone", "roles", "users"], "replied_user": True}
        allowed = body.get("allowed_mentions", everything)
        text = " ".join([message.text, *(each.get("content", "") for each in message.components)])
        patterns = {"everyone": r"@everyone|@here", "roles": r"<@&\d+>", "users": r"<@!?\d+>"}
        for kind in allowed.get("parse", []):
            self.pings += re.findall(patterns[kind], text)
        self.pings += [f"<@{user}>" for user in allowed.get("users", []) if f"<@{user}>" in text]
        if "message_reference" in body and allowed.get("replied_user"):
            self.pings.append("reply")
        if not message.flags & SUPPRESS_EMBEDS:
            self.unfurls += re.findall(r"(?<!<)https?://\S+", message.text)

    def member_json(self, user):
        details = {"joined_at": LONG_AGO, "flags": 0, "deaf": False, "mute": False, "nick": None}
        return {"user": self.users[user], "roles": self.members.get(user, []), **details}

    def channel_json(self, channel):
        data = {"id": channel.id, "type": channel.type, "last_message_id": channel.last_message}
        if channel.type == DM:
            return data | {"recipients": [self.users[channel.recipient]]}
        data |= {"guild_id": self.guild, "name": channel.name, "parent_id": channel.parent}
        if not channel.is_thread:
            data |= {
                "position": 0,
                "permission_overwrites": channel.overwrites,
                "nsfw": channel.nsfw,
            }
            return data | ({"bitrate": 64000, "user_limit": 0} if channel.type == VOICE else {})
        archive = {"archived": channel.archived, "auto_archive_duration": 1440}
        archive["archive_timestamp"] = channel.archived_at
        counts = {"message_count": len(channel.messages), "member_count": 1}
        return data | counts | {"owner_id": channel.owner or self.owner, "thread_metadata": archive}

    def listed_json(self, channel):
        """Describe a channel among its server's, which hides all about one the bot cannot view."""
        data = self.channel_json(channel)
        if self.permissions(self.bot, channel) & VIEW:
            return data
        kept = {key: data[key] for key in ("id", "type", "position", "parent_id")}
        denied = [{"id": self.guild, "type": 0, "allow": "0", "deny": str(VIEW)}]
        hidden = {"name": "___hidden___", "flags": OBFUSCATED, "permission_overwrites": denied}
        return dict.fromkeys(data) | kept | hidden

    def guild_json(self):
        shared = [each for each in self.channels.values() if each.type != DM]
        return {
            "id": self.guild,
            "name": "Acme",
            "owner_id": self.owner,
            "member_count": len(self.members),
            "roles": list(self.roles.values()),
            "members": [self.member_json(self.bot)],
            "channels": [self.listed_json(each) for each in shared if not each.is_thread],
            "threads": [
                self.channel_json(each) for each in shared if each.is_thread and not each.archived
            ],
        }

    def file_json(self, key, name, media_type, content):
        url = f"{self.url}/attachments/{key}?hm={self.signature}"
        details = {"content_type": media_type, "size": len(content), "url": url, "proxy_url": url}
        if name == VOICE_MESSAGE:
            details |= {"duration_secs": 2.5, "waveform": "AAAA"}
        return {"id": key, "filename": name, **details}

    def message_json(self, message, *, content_intent, nested=False):
        mentioned = [key for key in re.findall(r"<@!?(\d+)>", message.text) if key in self.users]
        if message.reply_to and message.author != self.bot:
            mentioned.append(message.reply_to.author)
        readable = content_intent or message.place.type == DM
        readable = readable or self.bot in (message.author, *mentioned)
        written = datetime.fromtimestamp(((int(message.key) >> 22) + EPOCH_MS) / 1000, UTC)
        common = {"embeds": [], "timestamp": written.isoformat(), "type": 0, "attachments": []}
        data = common | {
            "id": message.key,
            "channel_id": message.place.id,
            "author": self.users[message.author],
            "content": message.text if readable else "",
            "edited_timestamp": message.edited_at,
            "flags": message.flags,
            "mentions": [self.users[key] for key in dict.fromkeys(mentioned)],
            "mention_roles": re.findall(r"<@&(\d+)>", message.text),
            "mention_everyone": "@everyone" in message.text,
            "attachments": [self.file_json(*file) for file in message.files if readable],
            "components": message.components if readable else [],
            "embeds": message.embeds if readable else [],
            "pinned": False,
            "tts": False,
        }
        if (thread := self.channels.get(message.key)) and thread is not message.place:
            data["thread"] = self.channel_json(thread)
        if source := message.reply_to:
            reference = {"type": 0, "message_id": source.key, "channel_id": source.place.id}
            data |= {"type": 19, "message_reference": reference}
            if not nested and source.key in source.place.messages:
                data["referenced_message"] = self.message_json(
                    source, content_intent=content_intent, nested=True
                )
        if message.forwarded is not None:
            shown = message.forwarded if readable else ""
            copy = {"content": "", "edited_timestamp": None}
            copy |= shown if isinstance(shown, dict) else {"content": shown}
            copy["attachments"] = [self.file_json(*file) for file in message.forwarded_files]
            data["message_reference"] = {"type": 1, "message_id": "1", "channel_id": "1"}
            data["message_snapshots"] = [{"message": common | copy}]
        return data
