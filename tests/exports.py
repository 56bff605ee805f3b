"""Exports of Slack and of DiscordChatExporter, written by hand or from a fake platform."""

import json
from collections import defaultdict
from datetime import UTC, datetime

from tests.fakes.discord import world as discord

_DISCORD_TYPES = {
    discord.TEXT: "GuildTextChat",
    discord.DM: "DirectTextChat",
    discord.PUBLIC_THREAD: "GuildPublicThread",
    discord.PRIVATE_THREAD: "GuildPrivateThread",
}


def as_files(contents):
    return {name: json.dumps(content, indent=4) for name, content in contents.items()}


def slack_export(workspace):
    """Export all of a fake workspace, with its private channels and DMs."""
    files = defaultdict(list, {"users.json": list(workspace.users.values())})
    lists = {"channel": "channels", "group": "groups", "mpim": "mpims", "im": "dms"}
    for channel in workspace.channels.values():
        about = {"id": channel.id, "name": channel.name, "members": [*workspace.members(channel)]}
        files[f"{lists[channel.type]}.json"].append(about)
        for message in channel.messages.values():
            day = datetime.fromtimestamp(float(message.key), UTC).date()
            files[f"{channel.name or channel.id}/{day}.json"].append(message.json())
    return as_files(files)


def discord_message(key, author, content, name="Ana", time="2024-03-01T10:30:00.5+01:00", **more):
    author = {"id": author, "name": name.lower(), "nickname": name, "isBot": name == "Rapport"}
    message = {"id": key, "type": "Default", "timestamp": time, "content": content}
    return message | {"author": author, "attachments": [], "mentions": []} | more


def discord_file(guild, key, name, messages, kind="GuildTextChat", parent=None):
    channel = {"id": key, "type": kind, "categoryId": parent, "category": "general", "name": name}
    return {"guild": {"id": guild}, "channel": channel, "messages": messages, "messageCount": 0}


def discord_export(world):
    """Export each channel, thread and DM of a fake server."""

    def exported(message):
        time = datetime.fromtimestamp(((int(message.key) >> 22) + discord.EPOCH_MS) / 1000, UTC)
        user = world.users[message.author]
        name = user.get("global_name") or user["username"]
        return discord_message(message.key, message.author, message.text, name, time.isoformat())

    return as_files(
        {
            f"{each.name} [{each.id}].json": discord_file(
                "0" if each.type == discord.DM else world.guild,
                each.id,
                each.name,
                list(map(exported, each.messages.values())),
                _DISCORD_TYPES[each.type],
                each.parent,
            )
            for each in world.channels.values()
        }
    )
