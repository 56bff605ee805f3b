"""The fake API's channels, threads and messages."""

import time
from datetime import UTC, datetime

from tests.fakes.discord import world as w
from tests.fakes.discord.limits import check_message, require
from tests.fakes.discord.world import ApiError, Message


class Channels:
    def __init__(self, world, gateway):
        self.world, self.gateway = world, gateway
        self.posted, self.typing = [], []
        self.nonce_seconds = 180
        self.filtered = None  # a word that the server's AutoMod blocks
        self._nonces = {}

    def _channel(self, call, needs=0):
        world = self.world
        channel = world.channels.get(call.path["channel"])
        if not channel:
            raise ApiError(404, 10003)
        granted = world.permissions(world.bot, channel)
        if not granted & w.VIEW or not (world.in_guild or channel.type == w.DM):
            raise ApiError(403, 50001)
        if needs == w.SEND and channel.is_thread:
            needs = w.SEND_IN_THREADS
        if granted & needs != needs:
            raise ApiError(403, 50013)
        return channel

    def _message(self, call, needs=0):
        message = self._channel(call, needs).messages.get(call.path["message"])
        if not message:
            raise ApiError(404, 10008)
        return message

    def _json(self, message):
        return self.world.message_json(message, content_intent=self.world.content_intent)

    def add(self, message):
        if message.place.archived:
            message.place.archived = False
            self.gateway.dispatch("THREAD_UPDATE", self.world.channel_json(message.place))
        message.place.messages[message.key] = message
        message.place.last_message = max(message.key, message.place.last_message or "")
        self.gateway.dispatch_message("MESSAGE_CREATE", message)
        return message

    def change(self, message, text):
        message.text, message.edited_at = text, datetime.now(UTC).isoformat()
        self.gateway.dispatch_message("MESSAGE_UPDATE", message)

    def remove(self, message):
        del message.place.messages[message.key]
        self.gateway.dispatch_in(message.place, "MESSAGE_DELETE", {"id": message.key})

    def add_thread(self, parent, name, key=None, kind=w.PUBLIC_THREAD, owner=None):
        thread = self.world.add_channel(name, key, type=kind, parent=parent, owner=owner)
        self.gateway.dispatch("THREAD_CREATE", self.world.channel_json(thread))
        return thread

    def get(self, call):
        return self.world.channel_json(self._channel(call))

    def modify(self, call):
        channel = self._channel(call, w.SEND)
        channel.archived = call.body["archived"]
        return self.world.channel_json(channel)

    def open_dm(self, call):
        if call.body["recipient_id"] not in self.world.users:
            raise ApiError(400, 50033)
        return self.world.channel_json(self.world.dm(call.body["recipient_id"]))

    def open_thread(self, call):
        root = self._message(call, w.OPEN_THREADS)
        if root.place.type != w.TEXT:
            raise ApiError(400, 50024)
        if root.key in self.world.channels:
            raise ApiError(400, 160004)
        require(0 < len(call.body["name"].strip()) <= 100)
        thread = self.add_thread(root.place.id, call.body["name"], root.key, owner=self.world.bot)
        return self.world.channel_json(thread)

    def archived(self, call, kind):
        parent = self._channel(call, w.READ_HISTORY).id
        threads = [each for each in self.world.channels.values() if each.parent == parent]
        found = [each for each in threads if each.archived and each.type == kind]
        before, limit = call.query.get("before", "9"), int(call.query.get("limit", 50))
        found = [each for each in found if each.archived_at < before]
        found.sort(key=lambda each: each.archived_at, reverse=True)
        listed = list(map(self.world.channel_json, found[:limit]))
        return {"threads": listed, "has_more": len(found) > limit}

    def type(self, call):
        self.typing.append(self._channel(call, w.SEND).id)

    def history(self, call):
        channel = self._channel(call)
        if channel.type == w.FORUM:
            raise ApiError(400, 50008)
        limit = int(call.query.get("limit", 50))
        require(1 <= limit <= 100 and not ("before" in call.query and "after" in call.query))
        if not self.world.permissions(self.world.bot, channel) & w.READ_HISTORY:
            return []
        after, before = int(call.query.get("after", 0)), int(call.query.get("before", 1 << 64))
        keys = sorted(key for key in map(int, channel.messages) if after < key < before)
        page = keys[:limit] if "after" in call.query else keys[-limit:]
        return [self._json(channel.messages[str(key)]) for key in reversed(page)]

    def read(self, call):
        return self._json(self._message(call, w.READ_HISTORY))

    def post(self, call):
        world, body = self.world, call.body
        channel = self._channel(call, w.SEND)
        if channel.recipient in world.closed_dms:
            raise ApiError(403, 50007)
        if any(len(content) > 10 << 20 for *_, content in call.files):
            raise ApiError(413, 40005)
        text, components = body.get("content", "").strip(), body.get("components", [])
        check_message(text, components, body.get("flags", 0), call.files)
        if self.filtered and self.filtered in text:
            raise ApiError(400, 200000)
        require(len(nonce := str(body.get("nonce", ""))) <= 25)
        first, sent = self._nonces.get((channel.id, nonce), (None, 0))
        if first and body.get("enforce_nonce") and time.monotonic() - sent < self.nonce_seconds:
            return self._json(first)
        message = Message(world.new_id(), world.bot, channel, text, body.get("flags", 0))
        if reference := body.get("message_reference"):
            if not world.permissions(world.bot, channel) & w.READ_HISTORY:
                raise ApiError(400, 160002)
            message.reply_to = channel.messages.get(reference["message_id"])
            require(message.reply_to or not reference.get("fail_if_not_exists", True))
        message.components = components
        message.files = [w.File(world.new_id(), *file) for file in call.files]
        if nonce:
            replaced = (each.question for each in self.posted if each.key == nonce)
            message.question = nonce.partition(".")[0] if "." in nonce else next(replaced, None)
            self._nonces[channel.id, nonce] = message, time.monotonic()
        world.note_side_effects(message, body)
        self.posted.append(self.add(message))
        return self._json(message)

    def update(self, call):
        message = self._message(call)
        if message.author != self.world.bot:
            raise ApiError(403, 50005)
        if message.place.archived:
            raise ApiError(400, 50083)
        flags = call.body.get("flags", message.flags)
        components = call.body.get("components", message.components)  # left out, they stay
        check_message(call.body["content"], components, flags)
        message.flags, message.components = flags, components
        self.change(message, call.body["content"].strip())
        self.world.note_side_effects(message, call.body)
        return self._json(message)

    def delete(self, call):
        self.remove(self._message(call))

    def react(self, call):
        if call.path["emoji"].isascii():
            raise ApiError(400, 10014)
        self._message(call, w.ADD_REACTIONS).reactions.append(call.path["emoji"])
