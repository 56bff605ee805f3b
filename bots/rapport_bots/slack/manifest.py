"""The Slack app that Rapport needs, in the form that Slack creates apps from."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

from yarl import URL

from rapport_memory.errors import RapportError

EVENTS_PATH = "/slack/events"
MAX_NAME_LENGTH = 35
SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "im:write",
    "mpim:history",
    "mpim:read",
    "reactions:write",
    "users:read",
)
EVENTS = (
    "app_home_opened",
    "app_mention",
    "app_uninstalled",
    "channel_deleted",
    "channel_id_changed",
    "channel_shared",
    "channel_unshared",
    "file_deleted",
    "group_deleted",
    "member_joined_channel",
    "member_left_channel",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
    "tokens_revoked",
    "user_change",
)
AGENT_SCOPE, AGENT_EVENT = "assistant:write", "agent_session_stopped"
DESCRIPTION = "An assistant that remembers you across threads."
COMMANDS = (
    ("/memory", "See and change what is remembered about you", "show | forget | help"),
    ("/rapport", "Notes, instructions, blocks and usage, for admins", "note | follow | help"),
)


def manifest(
    name: str = "Rapport", public_url: str | None = None, *, agent: bool = False
) -> dict[str, Any]:
    """Describe the app: for Socket Mode, or for HTTP events if `PORT` has a public address.

    Only an app that is declared as an `agent` gets Slack's own stop button.
    """
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise RapportError(f"Give the Slack app a name of 1 to {MAX_NAME_LENGTH} characters.")
    url = _request_url(public_url) if public_url else None
    requests = {"request_url": url} if url else {}
    return {
        "display_information": {
            "name": name,
            "description": DESCRIPTION,
        },
        "features": {
            "bot_user": {"display_name": name, "always_online": True},
            **({"agent_view": {"agent_description": DESCRIPTION}} if agent else {}),
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [
                # Escaping turns a typed @name into the person's id.
                {
                    "command": command,
                    "description": about,
                    "usage_hint": hint,
                    "should_escape": True,
                }
                | ({"url": url} if url else {})
                for command, about, hint in COMMANDS
            ],
        },
        "oauth_config": {"scopes": {"bot": [*SCOPES, *[AGENT_SCOPE] * agent]}},
        "settings": {
            "event_subscriptions": {"bot_events": [*EVENTS, *[AGENT_EVENT] * agent], **requests},
            "interactivity": {"is_enabled": True, **requests},
            "socket_mode_enabled": not url,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def create_app_link(manifest: dict[str, Any]) -> str:
    """Link to Slack's page for a new app, with this manifest filled in."""
    compact = json.dumps(manifest, separators=(",", ":"))
    return "https://api.slack.com/apps?" + urlencode(
        {"new_app": 1, "manifest_json": compact}, quote_via=quote
    )


def _request_url(public_url: str) -> str:
    with suppress(ValueError):
        url = URL(public_url)
        if url.scheme == "https" and url.host and not (url.query_string or url.fragment):
            return str(url).rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
    raise RapportError("Slack needs a public HTTPS address, such as https://rapport.example.com.")
