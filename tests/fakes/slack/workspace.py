"""What the fake workspace holds, and how Slack writes each thing in JSON."""

import itertools
import time
from dataclasses import dataclass, field


class SlackError(Exception):
    """An `ok: false` answer with this code."""


@dataclass
class Channel:
    id: str
    name: str = ""
    type: str = "channel"  # or group, mpim, im
    members: set | None = None  # None: every full member of the workspace
    invited: set = field(default_factory=set)  # guests and people of other organisations
    shared: bool = False
    messages: dict = field(default_factory=dict)
    created: int = field(default_factory=lambda: int(time.time()))

    def json(self):
        if self.type == "im":
            user = next(iter(self.members))
            return {"id": self.id, "created": self.created, "is_im": True, "user": user}
        return {
            "id": self.id,
            "created": self.created,
            "name": self.name,
            "is_im": False,
            "is_mpim": self.type == "mpim",
            "is_private": self.type != "channel",
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
        }


@dataclass
class File:
    id: str
    name: str
    media_type: str
    content: bytes
    url: str
    extra: dict = field(default_factory=dict)
    is_deleted: bool = False

    def json(self):
        if self.is_deleted:
            return {"id": self.id, "mode": "tombstone"}
        return {
            "id": self.id,
            "name": self.name,
            "mimetype": self.media_type,
            "size": len(self.content),
            "url_private": f"{self.url}?view",
            "url_private_download": self.url,
            **self.extra,
        }


@dataclass(eq=False)
class Message:
    key: str
    channel: str
    user: str
    text: str
    thread: str | None = None  # the root's key
    streaming: bool = False
    in_chunks: bool = False  # a stream keeps the mode that it started in
    stopped: bool = False  # by a person, with Slack's own button
    footer: list = field(default_factory=list)  # the blocks under its text
    recipient: str | None = None
    metadata: dict | None = None
    files: list = field(default_factory=list)
    reactions: set = field(default_factory=set)
    extra: dict = field(default_factory=dict)
    events: list = field(default_factory=list, repr=False)  # as first delivered

    def json(self, metadata=False):
        fields = {"type": "message", "ts": self.key, "user": self.user, "text": self.text}
        if self.thread:
            fields["thread_ts"] = self.thread
        if self.files:
            fields |= {"subtype": "file_share", "files": [file.json() for file in self.files]}
        if metadata and self.metadata:
            fields["metadata"] = self.metadata
        return fields | self.extra


class Workspace:
    def __init__(self, team, bot):
        self.team, self.bot = team, bot
        self.users, self.channels, self.files = {}, {}, {}
        self._numbers = itertools.count(1)
        self._microseconds = 0
        self.add_user("Rapport", id=bot, is_bot=True)

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers):08d}"

    def new_ts(self, age=0):
        if age:
            return f"{time.time() - age:.6f}"
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return "{}.{:06d}".format(*divmod(self._microseconds, 1_000_000))

    def add_user(self, name, **fields):
        user = {
            "id": self.new_id("U"),
            "team_id": self.team,
            "name": name.lower(),
            "profile": {"display_name": name, "real_name": name},
            "tz": "UTC",
            "deleted": False,
        } | fields
        self.users[user["id"]] = user
        return user["id"]

    def add_message(self, channel, user, text, age=0, **fields):
        message = Message(self.new_ts(age), channel.id, user, text, **fields)
        if user == self.bot:
            message.extra["bot_id"] = "B0RAPPORT"
        channel.messages[message.key] = message
        return message

    def dm(self, user):
        id = f"D{user[1:]}"
        return self.channels.setdefault(id, Channel(id, type="im", members={user}))

    def members(self, channel):
        everyone = {
            id
            for id, user in self.users.items()
            if user["team_id"] == self.team and not user.get("is_restricted")
        }
        return (everyone if channel.members is None else channel.members) | channel.invited

    def replies(self, channel, root):
        return [message for message in channel.messages.values() if message.thread == root]
