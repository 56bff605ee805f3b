"""`rapport manifest`. It comes first in a setup, so it needs no database and no model."""

import json
import sys

from rapport_bots import discord, slack
from rapport_memory.errors import RapportError
from rapport_service.platforms import discord_config
from rapport_service.settings import read_settings


async def slack_manifest(name: str, public_url: str | None) -> None:
    manifest = slack.manifest(name, public_url)
    print(json.dumps(manifest, indent=2), flush=True)
    link = slack.create_app_link(manifest)
    print(f"\nOpen this link to create the app from that manifest:\n{link}", file=sys.stderr)


async def discord_manifest() -> None:
    settings, faults = read_settings()
    if own := [fault for name, fault in faults.items() if "DISCORD" in name or name == ".env"]:
        raise RapportError(" ".join(own))
    print(await discord.invitation(discord_config(settings)))
