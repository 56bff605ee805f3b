"""How payloads reach the app: over a socket or by signed HTTP, with Slack's retries."""

import asyncio
import contextlib
import hashlib
import hmac
import json
import math
import time
import uuid
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp
from aiohttp import WSMsgType, web

SIGNING_SECRET = "fake-signing-secret"
RETRY_MINUTES = (0, 1, 5)


def signed(body, secret=SIGNING_SECRET, age=0):
    """Make the headers that prove a request's body came from Slack."""
    timestamp = str(int(time.time()) - age)
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256)
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest.hexdigest()}"}


@dataclass(eq=False)
class Envelope:
    type: str
    payload: dict
    attempts: int = 0
    due: float = 0
    socket: object = None
    acknowledged: bool = False


class Delivery:
    """Sends envelopes until they are acknowledged, or have been retried three times.

    While no socket is open they wait, in order, and a try that a closing socket cut short is
    not counted. Slack does not say whether it is as patient, so `is_patient` can be switched off.
    """

    def __init__(self, minute):
        self.minute = minute
        self.ack_seconds = 3
        self.is_patient = True
        self.request_url = None  # set it to deliver by HTTP
        self.sockets = {}  # socket: its transport
        self.deaf = set()  # sockets that stay open and answer nothing
        self.connections = self.heartbeats = 0
        self.pending, self.abandoned = {}, []
        self._wake = asyncio.Event()

    def send(self, type, payload):
        envelope = self.pending[str(uuid.uuid4())] = Envelope(type, payload)
        self._wake.set()
        return envelope

    def hold(self, payloads, seconds):
        """Deliver payloads that were just sent late, behind whatever follows them."""
        for envelope in self.pending.values():
            if envelope.payload in payloads:
                envelope.due = time.monotonic() + seconds

    async def run(self):
        async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as posts:
            while True:
                self._wake.clear()
                for id, envelope in list(self.pending.items()):
                    if not (self.sockets or self.request_url):
                        if not self.is_patient:
                            self.pending.clear()
                        break
                    if envelope.due > time.monotonic() or not self._begin(id, envelope):
                        continue
                    if self.request_url:
                        posts.create_task(self._post(session, id, envelope))
                    else:
                        await self._write(id, envelope)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.05 if self.pending else None):
                        await self._wake.wait()

    async def serve_socket(self, request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets[socket] = request.transport
        self.connections += 1
        self._wake.set()
        try:
            async for frame in socket:
                if socket in self.deaf:
                    continue
                if frame.type is WSMsgType.PING:
                    await socket.pong(frame.data)
                    self.heartbeats += 1
                elif frame.type is WSMsgType.TEXT:
                    self._acknowledge(frame.json()["envelope_id"])
        finally:
            self._forget(socket)
        return socket

    def drop(self):
        for socket, transport in list(self.sockets.items()):
            self._forget(socket)
            transport.abort()

    def _forget(self, socket):
        self.sockets.pop(socket, None)
        for envelope in self.pending.values():
            if envelope.socket is socket:
                envelope.socket, envelope.due = None, 0
                envelope.attempts -= 1
        self._wake.set()

    def _begin(self, id, envelope):
        """Count a try and plan the next, or give the envelope up."""
        if envelope.attempts > len(RETRY_MINUTES):
            self.abandoned.append(self.pending.pop(id))
            return False
        pause = (*RETRY_MINUTES, 0)[envelope.attempts] * self.minute
        is_retried = envelope.type == "events_api"
        envelope.due = time.monotonic() + self.ack_seconds + pause if is_retried else math.inf
        envelope.attempts += 1
        return True

    def _acknowledge(self, id):
        if envelope := self.pending.pop(id, None):
            envelope.acknowledged = True

    async def _write(self, id, envelope):
        envelope.socket = next(reversed(self.sockets))
        frame = {"type": envelope.type, "envelope_id": id, "payload": envelope.payload}
        with contextlib.suppress(ConnectionError):
            await envelope.socket.send_json(frame | {"retry_attempt": envelope.attempts - 1})

    async def _post(self, session, id, envelope):
        body, media_type = json.dumps(envelope.payload), "application/json"
        if envelope.type != "events_api":
            form = {"payload": body} if envelope.type == "interactive" else envelope.payload
            body, media_type = urlencode(form), "application/x-www-form-urlencoded"
        headers = signed(body.encode()) | {"Content-Type": media_type}
        if envelope.attempts > 1:
            headers["X-Slack-Retry-Num"] = str(envelope.attempts - 1)
        with contextlib.suppress(aiohttp.ClientError):
            async with session.post(self.request_url, data=body, headers=headers) as response:
                if response.status == 200:
                    self._acknowledge(id)
