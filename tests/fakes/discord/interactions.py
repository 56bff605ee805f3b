"""Slash commands and button presses, with their deadlines."""

import re
import time
import uuid
from dataclasses import dataclass, field

from tests.fakes.discord.limits import check_message, flatten, label_of, require, stored_command
from tests.fakes.discord.world import DM, EPHEMERAL, ApiError, Channel, Message

COMMAND, PRESS, AUTOCOMPLETE = 2, 3, 4


@dataclass(eq=False)
class Shown:
    """A card as its reader sees it, over all of its messages."""

    messages: list

    def _components(self, kind):
        parts = (each for message in self.messages for each in flatten(message.components))
        return [each for each in parts if each["type"] == kind]

    @property
    def source(self):
        texts = [message.text for message in self.messages if message.text]
        return "\n".join(texts + [each["content"] for each in self._components(10)])

    @property
    def text(self):
        return re.sub(r"\\([^\w\s]|_)|\u200b", lambda found: found[1] or "", self.source)

    @property
    def buttons(self):
        return [label_of(each) for each in self._components(2)]

    @property
    def private(self):
        return all(each.flags & EPHEMERAL or each.place.type == DM for each in self.messages)

    def find(self, label):
        for message in self.messages:
            for each in flatten(message.components):
                if label_of(each) == label:
                    return message, each["custom_id"]
        raise LookupError(f"No button {label!r} among {self.buttons}")


@dataclass(eq=False)
class Interaction:
    type: int
    place: Channel
    shown: Shown
    began: float = field(default_factory=time.monotonic)
    acknowledged: bool = False
    answered: bool = False
    choices: list | None = None
    user: str = ""


class Interactions:
    def __init__(self, world, gateway):
        self.world, self.gateway = world, gateway
        self.commands, self.syncs = [], 0
        self.ack_seconds = 3
        self._open = {}
        self.follow_ups = []  # each with the user whose interaction it answers

    def start(self, kind, user, place, data, message=None):
        world, token = self.world, uuid.uuid4().hex
        payload = {"id": world.new_id(), "application_id": world.bot, "type": kind, "data": data}
        payload |= {"token": token, "version": 1, "attachment_size_limit": 10 << 20}
        payload |= {"channel_id": place.id, "channel": world.channel_json(place)}
        if place.type == DM:
            payload["user"] = world.users[user]
        else:
            member = world.member_json(user) | {"permissions": str(world.permissions(user, place))}
            payload |= {"guild_id": world.guild, "member": member}
        if message:
            payload["message"] = world.message_json(message, content_intent=True)
        interaction = self.deliver(payload, place, message)
        interaction.user = user
        return interaction

    def deliver(self, payload, place, message=None):
        interaction = Interaction(payload["type"], place, Shown([message] if message else []))
        self._open[payload["token"]] = interaction
        self.gateway.dispatch("INTERACTION_CREATE", payload, intent=0)
        return interaction

    def typed(self, line, files=(), focused=False):
        """Fill in a registered command from a line, as Discord's own input box would."""
        name, subcommand, argument = [*line.removeprefix("/").split(" ", 2), "", ""][:3]
        command = next(each for each in self.commands if each["name"] == name)
        offered = {each["name"]: each for each in command["options"]}
        usage = offered[subcommand or "help"]
        slots = {each["type"]: each for each in usage.get("options", [])}
        options, attachments = [], {}
        if argument or focused:
            assert not focused or slots[3].get("autocomplete")
            options.append({"type": 3, "name": slots[3]["name"], "value": argument})
            options[0] |= {"focused": True} if focused else {}
        for file in files:
            options.append({"type": 11, "name": slots[11]["name"], "value": file[0]})
            attachments[file[0]] = self.world.file_json(*file)
        missing = {each["name"] for each in slots.values() if each.get("required")}
        assert missing <= {each["name"] for each in options}, "Discord asks for the argument"
        chosen = [{"type": 1, "name": usage["name"], "options": options}]
        data = {"id": command["id"], "name": name, "type": 1, "options": chosen}
        return data | {"resolved": {"attachments": attachments}}

    def list_commands(self, call):
        return self.commands

    def put_commands(self, call):
        defaults = {"default_member_permissions": None, "nsfw": False, "version": "1"}
        self.commands = [
            defaults | stored_command(each) | {"id": self.world.new_id()} for each in call.body
        ]
        self.syncs += 1
        return self.commands

    def callback(self, call):
        interaction = self._open.get(call.path["token"])
        if interaction and interaction.acknowledged:
            raise ApiError(400, 40060)
        if not interaction or time.monotonic() - interaction.began > self.ack_seconds:
            raise ApiError(404, 10062)
        kind, data = call.body["type"], call.body.get("data", {})
        require(kind in {COMMAND: (5,), PRESS: (5, 6), AUTOCOMPLETE: (8,)}[interaction.type])
        if kind == 5:
            interaction.shown.messages[:] = [self._blank(interaction, data.get("flags", 0))]
        if kind == 8:
            choices = data["choices"]
            require(len(choices) <= 25)
            require(all(0 < len(c["name"]) <= 100 and len(c["value"]) <= 100 for c in choices))
            interaction.choices, interaction.answered = choices, True
        interaction.acknowledged = True

    def edit_original(self, call):
        interaction = self._webhook(call)
        data = self._write(interaction.shown.messages[0], call.body)
        interaction.answered = True
        return data

    def follow_up(self, call):
        interaction = self._webhook(call)
        message = self._blank(interaction, call.body.get("flags", 0))
        data = self._write(message, call.body)
        interaction.shown.messages.append(message)
        self.follow_ups.append((interaction.user, message))
        return data

    def _blank(self, interaction, flags):
        return Message(self.world.new_id(), self.world.bot, interaction.place, flags=flags)

    def _webhook(self, call):
        interaction = self._open.get(call.path["token"])
        if not interaction or not interaction.acknowledged:
            raise ApiError(404, 10015)
        if time.monotonic() - interaction.began > 15 * 60:
            raise ApiError(401, 50027)
        return interaction

    def _write(self, message, body):
        flags = message.flags | body.get("flags", 0) & ~EPHEMERAL  # fixed when it was made
        text, components = body.get("content", ""), body.get("components", [])
        check_message(text, components, flags)
        message.text, message.components, message.flags = text, components, flags
        self.world.note_side_effects(message, body)
        return self.world.message_json(message, content_intent=True)
