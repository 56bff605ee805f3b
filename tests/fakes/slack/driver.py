"""What a test does in the fake workspace, and what it can see there."""

import asyncio
import contextlib
import html
import inspect
import re
from collections import Counter

from aiohttp import web

from rapport_memory.refs import AccountRef, Platform
from tests.fakes.slack.delivery import Delivery
from tests.fakes.slack.methods import Methods
from tests.fakes.slack.surfaces import Shown
from tests.fakes.slack.web_api import APP_TOKEN, BOT_TOKEN, WebApi
from tests.fakes.slack.workspace import Channel, SlackError, Workspace


def as_typed(text):
    """Escape text as Slack's composer does, keeping mentions written as `<@U…>` or `<#C…>`."""
    return re.sub(r"&lt;([@#][A-Z0-9]+)&gt;", r"<\1>", html.escape(text, quote=False))


class FakeSlack:
    """Slack's rate limits and retries count in minutes; here one lasts `minute` seconds."""

    def __init__(self, team="T0ACME", bot="U0RAPPORT", minute=1.0):
        self.team, self.bot = team, bot
        self.workspace = Workspace(team, bot)
        self.methods = Methods(self.workspace, url="")
        self.api = WebApi(self.methods, minute)
        self.delivery = Delivery(minute)
        self.pings, self.unfurls = self.methods.pings, self.methods.unfurls
        self._responses, self._response_uses = {}, Counter()
        self._originals = {}

    async def __aenter__(self):
        app = web.Application(client_max_size=2**30)
        app.router.add_route("*", "/api/{method}", self.api.call)
        app.router.add_get("/socket", self.delivery.serve_socket)
        app.router.add_get("/files/{id}", self.api.download)
        app.router.add_post("/files/{id}", self.api.upload)
        app.router.add_post("/respond/{id}", self._respond)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = self.methods.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.env = {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "SLACK_API_URL": f"{self.url}/api/",
        }
        self._sender = asyncio.create_task(self.delivery.run())
        return self

    async def __aexit__(self, *_):
        self._sender.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self._sender
        self.delivery.drop()
        await self._runner.cleanup()

    # Waiting

    async def until(self, predicate, timeout=30):
        async with asyncio.timeout(timeout):
            while True:
                result = predicate()
                if result := (await result if inspect.isawaitable(result) else result):
                    return result
                await asyncio.sleep(0.01)

    async def connected(self, timeout=60):
        await self.until(lambda: self.delivery.sockets, timeout)

    async def acknowledged(self):
        await self.until(lambda: not self.delivery.pending)

    # People and places

    def add_user(self, name, admin=False, guest=False, **fields):
        return self.workspace.add_user(name, is_admin=admin, is_restricted=guest, **fields)

    def account(self, user):
        return AccountRef(Platform.SLACK, self.team, user)

    async def add_channel(self, name, private=False, **fields):
        fields = {
            "id": self.workspace.new_id("C"),
            "type": "group" if private else "channel",
        } | fields
        self.workspace.channels[fields["id"]] = Channel(name=name, **fields)
        return fields["id"]

    def dm(self, user):
        return self.workspace.dm(user).id

    async def join(self, user, channel):
        self.workspace.channels[channel].invited.add(user)
        self.emit({"type": "member_joined_channel", "user": user, "channel": channel})

    async def change_user(self, user, **fields):
        self.workspace.users[user] |= fields
        self.emit({"type": "user_change", "user": dict(self.workspace.users[user])})

    # What people do

    def emit(self, event, **fields):
        """Send any event, and return its payload."""
        payload = {
            "type": "event_callback",
            "team_id": self.team,
            "event_id": self.workspace.new_id("Ev"),
            "authorizations": [{"team_id": self.team, "user_id": self.bot, "is_bot": True}],
            "event": event,
        } | fields
        return self.delivery.send("events_api", payload).payload

    async def say(self, user, channel, text, thread=None, mention=False, files=(), age=0, **extra):
        place = self.workspace.channels[channel]
        if user not in self.workspace.members(place):
            await self.join(user, channel)
        message = self.workspace.add_message(
            place,
            user,
            f"<@{self.bot}> " * mention + as_typed(text),
            thread=thread and (thread.thread or thread.key),
            files=[self.methods.add_file(*file) for file in files],
            extra=extra,
            age=age,
        )
        message.events = [self._emit_message(channel, message.json()), *self._mention(message)]
        return message

    def said_unheard(self, user, root, text, **extra):
        """Put a message in a thread with no event, as if the bot had not been listening."""
        place = self.workspace.channels[root.channel]
        return self.workspace.add_message(place, user, as_typed(text), thread=root.key, extra=extra)

    def said_earlier(self, user, channel, text, age, thread=None, **extra):
        """Put a message in a channel's past, `age` seconds ago, with no event."""
        place, root = self.workspace.channels[channel], thread and thread.key
        return self.workspace.add_message(
            place, user, as_typed(text), age, thread=root, extra=extra
        )

    async def alert(self, channel, text="", thread=None, **shape):
        """Post as another app. `shape` takes `blocks` and `attachments`."""
        app = {"bot_id": "B0PAGER", "bot_profile": {"name": "Pager"}}
        return await self.say(
            self.add_user("Pager", is_bot=True), channel, text, thread, **app | shape
        )

    async def speak(self, user, channel, audio, transcript=None, text="", **how):
        """Send a voice clip. Slack lists the start of its transcript, and hosts all as captions."""
        clip = {"subtype": "slack_audio", "user": user, "transcription": {"status": "none"}}
        if transcript:
            start = {"content": transcript[:100], "has_more": len(transcript) > 100}
            cues = (f"00:01.000 --> 00:02.000\n- {line}" for line in transcript.splitlines())
            captions = "\n\n".join(["WEBVTT", *cues]).encode()
            clip["vtt"] = self.methods.add_file("clip.vtt", "text/vtt", captions).url
            clip["transcription"] = {"status": "complete", "preview": start}
        files = [("Audio clip.m4a", "video/mp4", audio, clip)]
        return await self.say(user, channel, text, files=files, **how)

    async def edit(self, message, text, mention=False):
        """Change a message's words. A mention of the bot at its start stays, or is added."""
        before, call = message.json(), f"<@{self.bot}> "
        message.text = call * (mention or message.text.startswith(call)) + as_typed(text)
        message.extra["edited"] = {"user": message.user, "ts": self.workspace.new_ts()}
        self._emit_change(message, before)
        self._mention(message)

    async def unfurl(self, message):
        before = message.json()
        message.extra["attachments"] = [{"title": "A page", "text": "Its preview"}]
        self._emit_change(message, before)

    async def delete(self, message):
        channel, before = self.workspace.channels[message.channel], message.json()
        if self.workspace.replies(channel, message.key):
            message.text = "This message was deleted."
            message.extra |= {"subtype": "tombstone", "user": "USLACKBOT"}
            self._emit_change(message, before)
        else:
            del channel.messages[message.key]
            event = {"subtype": "message_deleted", "deleted_ts": message.key}
            self._emit_message(channel.id, event | {"previous_message": before})

    async def delete_file(self, message, name):
        [file] = [file for file in message.files if file.name == name]
        before, file.is_deleted = message.json(), True
        del self.workspace.files[file.id]
        self.emit({"type": "file_deleted", "file_id": file.id})
        self._emit_change(message, before)

    async def redeliver(self, message):
        for payload in message.events:
            self.delivery.send("events_api", payload)

    async def command(self, user, channel, line):
        command, _, text = line.partition(" ")
        shown = Shown(user, channel)
        payload = {"command": command, "text": as_typed(text), "team_id": self.team}
        payload |= {"user_id": user, "channel_id": channel, "response_url": self.answer_to(shown)}
        envelope = self.delivery.send("slash_commands", payload)
        await self.until(lambda: envelope.acknowledged and shown.blocks)
        return shown

    async def press(self, user, shown, label):
        """Press the first button with this label, and return what replaces its card."""
        button = shown.elements[shown.buttons.index(label)]
        payload = {"type": "block_actions", "team": {"id": self.team}, "user": {"id": user}}
        payload["actions"] = [button | {"block_id": "b1"}]
        if shown.channel is None:
            payload |= {"container": {"type": "view"}, "view": {"type": "home"}}
            return await self._home_after(user, lambda: self.delivery.send("interactive", payload))
        after = Shown(user, shown.channel, shown.thread)
        container = {"type": "message", "channel_id": shown.channel, "is_ephemeral": True}
        payload |= {"container": container, "response_url": self.answer_to(after)}
        envelope = self.delivery.send("interactive", payload)
        await self.until(lambda: envelope.acknowledged and after.blocks)
        return after

    async def press_under(self, user, answer, label):
        """Press a button under a public answer. Its `response_url` can replace that answer."""
        action = {"block_id": "b1"} | self._controls(answer)[label]
        payload = {"type": "block_actions", "team": {"id": self.team}, "user": {"id": user}}
        container = {"type": "message", "channel_id": answer.channel, "message_ts": answer.key}
        url = self.answer_to(Shown(user, answer.channel, answer.thread))
        self._originals[url.rpartition("/")[2]] = answer
        payload |= {"actions": [action], "container": container, "response_url": url}
        envelope = self.delivery.send("interactive", payload)
        await self.until(lambda: envelope.acknowledged)

    def stop_stream(self, user, answer, with_event=True):
        """Press Slack's own stop button. Only an app that subscribes is told who did."""
        answer.streaming, answer.stopped = False, True
        if with_event:
            where = {"channel": answer.channel, "thread_ts": answer.thread}
            stopped = {"type": "agent_session_stopped", "streaming_message_ts": [answer.key]}
            self.emit(stopped | where | {"user": user})

    async def open_home(self, user):
        event = {"type": "app_home_opened", "user": user, "channel": self.dm(user), "tab": "home"}
        return await self._home_after(user, lambda: self.emit(event))

    def answer_to(self, shown):
        """Make a `response_url` whose messages appear in `shown`."""
        id = self.workspace.new_id("R")
        self._responses[id] = shown
        return f"{self.url}/respond/{id}"

    # What the bot did

    def bot_messages(self, channel=None):
        """List the bot's public messages, oldest first. Its uploads are in `files`."""
        places = [c for c in self.workspace.channels.values() if channel in (None, c.id)]
        messages = (message for place in places for message in place.messages.values())
        own = (message for message in messages if message.user == self.bot and not message.files)
        return sorted(own, key=lambda message: message.key)

    def replies_to(self, message):
        posts = self.bot_messages(message.channel)
        return [post for post in posts if self._question_of(post) == message.key]

    def buttons_under(self, answer):
        return list(self._controls(answer))

    def status_of(self, question):
        """Read the status that is shown while a question is answered, in any of its forms."""
        line = self.methods.statuses.get((question.channel, question.thread or question.key))
        small = (Shown("", None, blocks=each.footer).text for each in self.replies_to(question))
        return line or "".join(small)

    def told(self, user):
        """List the texts of the cards that one person alone was sent."""
        return [shown.text for shown in self.ephemerals(user)]

    def ephemerals(self, user):
        return list(self.methods.ephemerals[user])

    def files(self, user):
        """List the files sent to a person's DM, as (name, bytes)."""
        sent = (m for m in self.workspace.dm(user).messages.values() if m.user == self.bot)
        return [(file.name, file.content) for message in sent for file in message.files]

    # Faults

    def fail(self, operation, how, times=1):
        """Spoil the next calls of "post", "update" or one method, such as "users.info".

        `how` is "rate_limit", "error", "lost_response", or one of Slack's error codes.
        """
        self.api.failures[operation].extend([how] * times)

    def forget_events(self):
        """Give up on all that has not been delivered, as after a long outage."""
        self.delivery.pending.clear()

    async def drop_sockets(self):
        self.delivery.drop()

    def _controls(self, answer):
        found = {}
        for each in (element for block in answer.footer for element in block["elements"]):
            if each["type"] == "button":
                found[each["text"]["text"]] = each
            elif each["type"] == "feedback_buttons":
                pressed = {"type": each["type"], "action_id": each["action_id"]}
                found["👍"] = pressed | each["positive_button"]
                found["👎"] = pressed | each["negative_button"]
        return found

    def _question_of(self, post):
        """Read a post's tag. An open stream has none: it answers its recipient's next question."""
        if post.metadata:
            return post.metadata["event_payload"].get("question")
        messages = self.workspace.channels[post.channel].messages.values()
        earlier = [m for m in messages if m.key < post.key and post.thread in (m.thread, m.key)]
        answered = max((self._question_of(m) for m in earlier if m.metadata), default="")
        asked = (m.key for m in earlier if m.user == post.recipient and m.key > answered)
        return next(asked, answered)

    def _emit_message(self, channel, fields):
        place = self.workspace.channels[channel]
        event = {"type": "message", "channel": channel, "channel_type": place.type}
        event["ts"] = self.workspace.new_ts()
        return self.emit(event | fields, is_ext_shared_channel=place.shared)

    def _emit_change(self, message, before):
        change = {"message": message.json(), "previous_message": before}
        self._emit_message(message.channel, {"subtype": "message_changed"} | change)

    def _mention(self, message):
        place = self.workspace.channels[message.channel]
        if f"<@{self.bot}>" not in message.text:
            return []
        event = message.json() | {"type": "app_mention", "channel": place.id}
        return [self.emit(event, is_ext_shared_channel=place.shared)]

    async def _home_after(self, user, act):
        self.methods.homes.pop(user, None)
        act()
        return await self.until(lambda: self.methods.homes.get(user))

    async def _respond(self, request):
        id, body = request.match_info["id"], await request.json()
        self._response_uses[id] += 1
        if self._response_uses[id] > 5:
            return web.Response(status=404, text="used_url")
        try:
            blocks = self.methods.blocks_of(body)
        except SlackError as error:
            return web.Response(status=400, text=str(error))
        shown = self._responses[id]
        if id in self._originals and body.get("replace_original", True):
            self._originals[id].text, self._originals[id].footer = body["text"], []
        if body.get("response_type") == "in_channel":
            channel = self.workspace.channels[shown.channel]
            self.workspace.add_message(channel, self.bot, body["text"])
        shown.blocks = blocks if body.get("replace_original") else shown.blocks + blocks
        return web.Response(text="ok")
