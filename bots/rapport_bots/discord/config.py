"""Discord's settings, and what to say when Discord rejects them."""

import re
from dataclasses import dataclass, field

from rapport_memory.errors import RapportError

API_URL = "https://discord.com/api/v10"

WRONG_TOKEN = (
    "DISCORD_TOKEN is not a Discord bot token. In the developer portal open Bot, choose "
    "Reset Token, and use that one."
)
INTENT_OFF = (
    "Discord's Message Content Intent is off. Turn it on under Bot in the developer portal, "
    "or set RAPPORT_DISCORD_MESSAGE_CONTENT=false."
)


@dataclass(frozen=True)
class DiscordConfig:
    token: str | None = field(default=None, repr=False)
    api_url: str | None = None
    gateway_url: str | None = None  # unset: wherever the API says
    open_role: str | None = None  # a role's name or id, standing in for @everyone
    message_content: bool | None = None  # unset: ask for the intent

    @property
    def api(self) -> str:
        return (self.api_url or API_URL).rstrip("/")

    @property
    def reads_content(self) -> bool:
        return self.message_content is not False

    def bot_token(self) -> str:
        """Return the token, or raise `RapportError` if it cannot be one."""
        token = (self.token or "").strip()
        if token.startswith(("xox", "xapp-")):  # and do not send Slack's secret to Discord
            raise RapportError(
                "DISCORD_TOKEN holds a Slack token. Use the one under Bot in Discord's "
                "developer portal."
            )
        if not re.fullmatch(r"[!-~]+", token):
            raise RapportError(WRONG_TOKEN)
        return token
