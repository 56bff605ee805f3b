"""The permissions that the bot needs, and the instructions for creating and inviting it."""

from contextlib import aclosing, suppress

from discord import Permissions
from discord.utils import oauth_url

from rapport_bots.discord.config import DiscordConfig
from rapport_bots.discord.rest import RestClient
from rapport_bots.platform.errors import PlatformError
from rapport_memory.errors import RapportError

PERMISSIONS = Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    create_public_threads=True,
    read_message_history=True,  # to reply, to read a thread, and to find an interrupted answer
    add_reactions=True,
)
_UNKNOWN_ID = "APPLICATION_ID"


async def setup_instructions(config: DiscordConfig) -> str:
    """Describe the portal's switches and the invite link. With a working token, fill in its id."""
    application = _UNKNOWN_ID
    async with aclosing(RestClient(config)) as rest:
        with suppress(PlatformError, RapportError):  # the text then says how to do it by hand
            application = (await rest.application())["id"]
    lines = [
        "At https://discord.com/developers/applications, create an application and set:",
        "  Installation > Install Link: None",
        "  Bot > Public Bot: off",
        f"  Bot > Message Content Intent: {'on' if config.reads_content else 'off'}",
        "  Bot > Reset Token: copy the token to DISCORD_TOKEN",
        "  General Information > Interactions Endpoint URL: empty",
        "",
        "Then add the bot to a server:",
        f"  {oauth_url(application, permissions=PERMISSIONS)}",
    ]
    if application == _UNKNOWN_ID:
        lines.append(
            f"Replace {_UNKNOWN_ID} with the id under General Information, "
            "or run this again with a working DISCORD_TOKEN."
        )
    return "\n".join(lines)
