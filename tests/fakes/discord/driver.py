"""Use the fake Discord as its people would, and see what they would see."""

import asyncio
import inspect
import time

from aiohttp import web

from rapport_memory.refs import AccountRef, Platform
from tests.fakes.discord import world as w
from tests.fakes.discord.api import Api
from tests.fakes.discord.channels import Channels
from tests.fakes.discord.gateway import Gateway
from tests.fakes.discord.interactions import AUTOCOMPLETE, COMMAND, PRESS, Interactions, Shown


def _is_card(message):
    return message.flags & w.COMPONENTS_V2


class FakeDiscord:
    """One server with the bot in it.

    A channel takes five posts and five edits in `rate_window` seconds, and the API 50 requests
    in a fifth of that. The default is Discord's own.
    """

    def __init__(self, rate_window=5.0):
        self.world = w.World()
        self.gateway = Gateway(self.world)
        self.channels = Channels(self.world, self.gateway)
        self.interactions = Interactions(self.world, self.gateway)
        self.api = Api(self.world, self.gateway, self.channels, self.interactions, rate_window)
        self.pings, self.unfurls = self.world.pings, self.world.unfurls

    async def __aenter__(self):
        self._runner = web.AppRunner(self.api.app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.world.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        self.gateway.drop()
        await self._runner.cleanup()

    @property
    def env(self):
        return {
            "DISCORD_TOKEN": self.world.token,
            "DISCORD_API_URL": f"{self.world.url}/api/v10",
            "DISCORD_GATEWAY_URL": self.gateway.url,
        }

    async def until(self, predicate, timeout=30):
        """Wait until `predicate` returns something true, and return that."""
        deadline = time.monotonic() + timeout
        while True:
            result = predicate()
            if result := (await result if inspect.isawaitable(result) else result):
                return result
            if time.monotonic() > deadline:
                raise TimeoutError(f"Still false after {timeout} s: {predicate}")
            await asyncio.sleep(0.01)

    async def connected(self, timeout=60):
        await self.until(lambda: self.gateway.connected, timeout)

    def add_user(self, name, admin=False):
        return self.world.add_user(name, [self.world.manager_role] if admin else [])

    def account(self, user):
        return AccountRef(Platform.DISCORD, "", user)

    def dm(self, user):
        return self.world.dm(user).id

    async def add_channel(self, name, private=False, kind=w.TEXT):
        channel = self.world.add_channel(name, type=kind)
        if private:
            channel.overwrites += [
                {"id": self.world.guild, "type": 0, "allow": "0", "deny": str(w.VIEW)},
                {"id": self.world.bot_role, "type": 0, "allow": str(w.VIEW), "deny": "0"},
            ]
        self.gateway.dispatch("CHANNEL_CREATE", self.world.channel_json(channel))
        return channel.id

    async def overwrite(self, channel, who, allow=0, deny=0):
        """Set a role's or a member's permissions in a channel."""
        place = self.world.channels[channel]
        entry = {"id": who, "type": int(who in self.world.users)}
        place.overwrites = [each for each in place.overwrites if each["id"] != who]
        place.overwrites.append(entry | {"allow": str(allow), "deny": str(deny)})
        self.gateway.dispatch("CHANNEL_UPDATE", self.world.channel_json(place))

    async def restrict_by_age(self, channel):
        self.world.channels[channel].nsfw = True
        self.gateway.dispatch(
            "CHANNEL_UPDATE", self.world.channel_json(self.world.channels[channel])
        )

    async def delete_channel(self, channel):
        place = self.world.channels.pop(channel)
        for thread in [each for each in self.world.channels.values() if each.parent == channel]:
            del self.world.channels[thread.id]
        name = "THREAD_DELETE" if place.is_thread else "CHANNEL_DELETE"
        self.gateway.dispatch(name, self.world.channel_json(place))

    async def remove_bot(self):
        self.world.in_guild = False
        self.gateway.dispatch("GUILD_DELETE", {"id": self.world.guild})

    async def say(self, user, channel, text, thread=None, mention=False, files=(), age=0, **more):
        """Write a message. `more` takes `reply_to` (a message) or `forwarded` (its text)."""
        place = self.world.channels[channel]
        if thread and place.type != w.DM:
            key = thread.thread or thread.key
            place = self.world.channels.get(key) or self.channels.add_thread(channel, "Thread", key)
        text = f"<@{self.world.bot}> {text}" if mention else text
        key = self.world.new_id(age)
        return self.channels.add(w.Message(key, user, place, text, files=self._host(files), **more))

    def said_unheard(self, user, root, text, **more):
        """Put a message in a thread with no event, as if the bot had not been listening."""
        world = self.world
        place = world.channels.get(root.key) or self.channels.add_thread(
            root.channel, "Thread", root.key
        )
        message = w.Message(world.new_id(), user, place, text, **more)
        place.messages[message.key] = message
        return message

    def said_earlier(self, user, channel, text, age, thread=None):
        """Put a message in a channel's past, `age` seconds ago, with no event."""
        world, place = self.world, self.world.channels[channel]
        if thread:
            place = world.channels.get(thread.key) or world.add_channel(
                "Thread", thread.key, type=w.PUBLIC_THREAD, parent=channel
            )
        message = w.Message(world.new_id(age), user, place, text)
        place.messages[message.key] = message
        place.last_message = max(message.key, place.last_message or "")
        return message

    async def alert(self, channel, text="", thread=None, **shape):
        """Post as another app. `shape` takes `embeds` and `components`."""
        return await self.say(
            self.world.add_user("Pager", bot=True), channel, text, thread, **shape
        )

    async def speak(self, user, channel, audio, **how):
        """Send a voice message."""
        clip = (w.VOICE_MESSAGE, "audio/ogg", audio)
        return await self.say(user, channel, "", files=[clip], flags=1 << 13, **how)

    async def edit(self, message, text, mention=False):
        """Change a message's words. A mention of the bot at its start stays, or is added."""
        call = f"<@{self.world.bot}> "
        self.channels.change(message, call * (mention or message.text.startswith(call)) + text)

    async def delete(self, message):
        self.channels.remove(message)

    async def delete_file(self, message, name):
        """Remove a file from a message, which does not mark the message as edited."""
        [file] = [file for file in message.files if file.name == name]
        message.files.remove(file)
        del self.api.files[file.id]
        self.gateway.dispatch_message("MESSAGE_UPDATE", message)

    async def redeliver(self, message):
        self.gateway.dispatch_message("MESSAGE_CREATE", message)

    async def command(self, user, channel, line, files=()):
        return (await self._type(COMMAND, user, channel, line, files)).shown

    async def complete(self, user, channel, line):
        return (await self._type(AUTOCOMPLETE, user, channel, line)).choices

    async def press(self, user, shown, label):
        message, action = shown.find(label)
        data = {"component_type": 2, "custom_id": action}
        interaction = self.interactions.start(PRESS, user, message.place, data, message)
        await self.until(lambda: interaction.answered)
        return interaction.shown

    async def press_under(self, user, answer, label):
        """Press a button under a public answer, which is the interaction's original message."""
        data = {"component_type": 2, "custom_id": Shown([answer]).find(label)[1]}
        interaction = self.interactions.start(PRESS, user, answer.place, data, answer)
        await self.until(lambda: interaction.acknowledged)

    def buttons_under(self, answer):
        return Shown([answer]).buttons

    def status_of(self, question):
        lines = (line for each in self.replies_to(question) for line in each.text.splitlines())
        return "".join(line[3:] for line in lines if line.startswith("-# "))

    def told(self, user):
        """List the texts of the cards that one person alone got after pressing a button."""
        cards = (Shown([each]) for to, each in self.interactions.follow_ups if to == user)
        return [card.text for card in cards if card.private]

    def bot_messages(self, channel=None):
        """List the bot's answers that still stand, without its cards and files."""
        answers = (each for each in self._standing() if not (_is_card(each) or each.files))
        return [each for each in answers if channel in (None, each.channel)]

    def replies_to(self, message):
        return [each for each in self.bot_messages() if each.question == message.key]

    def ephemerals(self, user):
        return [Shown([each]) for each in self._standing(user) if _is_card(each)]

    def files(self, user):
        return [file for each in self._standing(user) for file in each.files]

    def fail(self, operation, how, times=1):
        assert how in ("rate_limit", "error", "lost_response")
        self.api.failures[operation].extend([how] * times)

    def forget_events(self):
        """End the sessions that have no socket, as Discord does after a short while."""
        self.gateway.end_sessions(after=0)

    async def drop_sockets(self):
        self.gateway.drop()

    def _standing(self, recipient=None):
        return [
            each
            for each in self.channels.posted
            if each.key in each.place.messages and recipient in (None, each.place.recipient)
        ]

    def _host(self, files):
        hosted = [w.File(self.world.new_id(), *file) for file in files]
        self.api.files |= {file.id: file.content for file in hosted}
        return hosted

    async def _type(self, kind, user, channel, line, files=()):
        await self.until(lambda: self.interactions.commands)
        data = self.interactions.typed(line, self._host(files), focused=kind == AUTOCOMPLETE)
        interaction = self.interactions.start(kind, user, self.world.channels[channel], data)
        await self.until(lambda: interaction.answered)
        return interaction
