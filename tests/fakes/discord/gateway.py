"""The fake gateway: sessions, intents, and replay on RESUME only."""

import asyncio
import json
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

import zstandard
from aiohttp import WSMsgType, web

from tests.fakes.discord.world import DM, VIEW

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, ACK = 0, 1, 2, 6, 9, 10, 11
GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 0, 1 << 9, 1 << 12, 1 << 15
RESUMABLE_SECONDS = 120  # Discord does not say how long


@dataclass(eq=False)
class Session:
    intents: int
    sent: list = field(default_factory=list)
    link: "Link | None" = None
    detached_at: float = 0

    def dispatch(self, name, data):
        frame = json.dumps({"op": DISPATCH, "t": name, "s": len(self.sent) + 1, "d": data})
        self.sent.append(frame)
        if self.link:
            self.link.outbox.put_nowait(frame)


class Link:
    """One socket. Frames leave in the order they were queued."""

    def __init__(self, socket, transport, compression):
        assert compression in (None, "zstd-stream")
        self.socket, self.transport = socket, transport
        self.stream = compression and zstandard.ZstdCompressor(level=1).compressobj()
        self.outbox = asyncio.Queue()
        self.session = None
        self.silent = False

    def send(self, op, data=None):
        self.outbox.put_nowait(json.dumps({"op": op, "d": data}))

    async def write(self):
        with suppress(ConnectionError):
            while frame := await self.outbox.get():
                if self.silent:
                    continue
                if self.stream:
                    data = self.stream.compress(frame.encode())
                    data += self.stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
                    await self.socket.send_bytes(data)
                else:
                    await self.socket.send_str(frame)

    def detach(self):
        if self.session and self.session.link is self:
            self.session.link, self.session.detached_at = None, time.monotonic()


class Gateway:
    def __init__(self, world):
        self.world = world
        self.sessions, self.links = {}, set()
        self.identifies = self.resumes = 0
        self.starts_left = 1000
        self.heartbeat_ms = 41_250

    @property
    def url(self):
        return self.world.url.replace("http", "ws", 1) + "/gateway"

    @property
    def connected(self):
        return any(session.link for session in self.sessions.values())

    def dispatch(self, name, data, intent=GUILDS):
        for session in self.sessions.values():
            if session.intents & intent == intent:
                session.dispatch(name, data)

    def dispatch_in(self, channel, name, data):
        """Send a message event, if the bot can see the channel. `data` may need the intents."""
        world = self.world
        private = channel.type == DM
        if not private and not (world.in_guild and world.permissions(world.bot, channel) & VIEW):
            return
        where = {"channel_id": channel.id} | ({} if private else {"guild_id": world.guild})
        for session in self.sessions.values():
            if session.intents & (DIRECT_MESSAGES if private else GUILD_MESSAGES):
                session.dispatch(name, (data(session.intents) if callable(data) else data) | where)

    def dispatch_message(self, name, message):
        def payload(intents):
            data = self.world.message_json(message, content_intent=intents & MESSAGE_CONTENT)
            if message.place.type != DM:
                data["member"] = self.world.member_json(message.author)
                del data["member"]["user"]
            return data | {"channel_type": message.place.type}

        self.dispatch_in(message.place, name, payload)

    def drop(self):
        for link in list(self.links):
            link.detach()
            link.transport.abort()

    def end_sessions(self, after=RESUMABLE_SECONDS):
        oldest = time.monotonic() - after
        self.sessions = {k: s for k, s in self.sessions.items() if s.link or s.detached_at > oldest}

    async def serve(self, request):
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        link = Link(socket, request.transport, request.query.get("compress"))
        self.links.add(link)
        writer = asyncio.create_task(link.write())
        link.send(HELLO, {"heartbeat_interval": self.heartbeat_ms})
        try:
            while (frame := await socket.receive()).type is WSMsgType.TEXT:
                if code := self._answer(link, frame.json()):
                    await socket.close(code=code)
            # Not `close_code`, which is 1000 also when the other side has died.
            if frame.type is WSMsgType.CLOSE and frame.data in (1000, 1001):
                self.sessions = {k: s for k, s in self.sessions.items() if s is not link.session}
        finally:
            writer.cancel()
            link.detach()
            self.links.discard(link)
        return socket

    def _answer(self, link, frame):
        """Act on a frame, and return a close code if it ends the connection."""
        op, data = frame["op"], frame["d"]
        if op == HEARTBEAT:
            return link.send(ACK)
        if op not in (IDENTIFY, RESUME):
            return 4001
        if data["token"] != self.world.token:
            return 4004
        return self._identify(link, data) if op == IDENTIFY else self._resume(link, data)

    def _identify(self, link, data):
        world = self.world
        self.identifies += 1
        self.starts_left -= 1
        if data["intents"] & MESSAGE_CONTENT and not world.content_intent:
            return 4014
        self.end_sessions()
        key = uuid.uuid4().hex
        link.session = self.sessions[key] = Session(data["intents"], link=link)
        ready = {"v": 10, "user": world.users[world.bot], "session_id": key}
        ready |= {"resume_gateway_url": self.url, "application": {"id": world.bot, "flags": 0}}
        guilds = [{"id": world.guild, "unavailable": True}] if world.in_guild else []
        link.session.dispatch("READY", ready | {"guilds": guilds})
        if world.in_guild:
            link.session.dispatch("GUILD_CREATE", world.guild_json() | {"unavailable": False})
        return None

    def _resume(self, link, data):
        self.end_sessions()
        session = self.sessions.get(data["session_id"])
        if not session:
            link.send(INVALID_SESSION, False)
            return
        self.resumes += 1
        if session.link:  # a session has one socket
            session.link.transport.abort()
        link.session, session.link = session, link
        for frame in session.sent[data["seq"] or 0 :]:
            link.outbox.put_nowait(frame)
        session.dispatch("RESUMED", {})
