"""The people and channels of the stored data, under ids that are the same in every run.

The generator imports this beside a release's fakes, and the tests beside today's.
"""

from contextlib import asynccontextmanager

from tests.fakes.discord import FakeDiscord
from tests.fakes.discord import world as discord_world
from tests.fakes.slack import FakeSlack

SECRET_KEY = "the-key-of-the-upgrade-test"

TEAM, GENERAL, RANDOM, PRIVATE = "T0ACME", "C0GENERAL", "C0RANDOM", "C0PRIVATE"
ADMIN, ANA, BEN, CY, DAN, GUS = "U0ADMIN", "U0ANA", "U0BEN", "U0CY", "U0DAN", "U0GUS"

SERVER, LOBBY = "900000000000000001", "900000000000000002"
ANA_ON_DISCORD, EVE, FAY = "900000000000000011", "900000000000000012", "900000000000000013"

ACCOUNTS = {
    "ana": f"slack:{TEAM}:{ANA}",
    "ben": f"slack:{TEAM}:{BEN}",
    "cy": f"slack:{TEAM}:{CY}",
    "ana_on_discord": f"discord:{ANA_ON_DISCORD}",
    "eve": f"discord:{EVE}",
    "me": "me",
}


@asynccontextmanager
async def open_platforms():
    """Yield a fake Slack and a fake Discord that hold these people and channels."""
    async with FakeSlack(team=TEAM, minute=0) as slack, FakeDiscord(rate_window=0) as discord:
        for user in (ADMIN, ANA, BEN, CY, DAN, GUS):
            slack.add_user(user[2:].title(), admin=user == ADMIN, id=user, tz="Europe/Lisbon")
        for channel in (GENERAL, RANDOM, PRIVATE):
            await slack.add_channel(channel[2:].lower(), private=channel == PRIVATE, id=channel)

        world = discord.world
        world.roles[SERVER] = world.roles.pop(world.guild) | {"id": SERVER}  # @everyone
        world.guild = SERVER
        world.add_channel("lobby", LOBBY)
        for name, user in {"Ana": ANA_ON_DISCORD, "Eve": EVE, "Fay": FAY}.items():
            world.add_user(name, key=user)
            world.add_channel("", str(int(user) + 100), type=discord_world.DM, recipient=user)
        yield slack, discord
