"""Slack's registry entry. Its functions import the rest of the adapter only when called."""

import json
import sys
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from rapport_bots.platform.adapter import Adapter, PlatformSpec
from rapport_bots.platform.traits import Traits


def _load(settings: Any) -> Adapter[Any]:
    from rapport_bots.slack.adapter import SlackAdapter

    return SlackAdapter(settings)


async def _print_manifest(
    read_settings: Callable[[], Any],
    name: Annotated[str, Option(help="What the app is called.")] = "Rapport",
    url: Annotated[str | None, Option(help="PORT's public address, for HTTP events.")] = None,
    agent: Annotated[
        bool, Option("--agent", help="Declare an agent, for Slack's stop button.")
    ] = False,
) -> None:
    """Print the Slack app's manifest, and on standard error a link that creates the app."""
    from rapport_bots.slack.manifest import create_app_link, manifest

    app = manifest(name, url, agent=agent)
    print(json.dumps(app, indent=2), flush=True)
    link = create_app_link(app)
    print(f"\nOpen this link to create the app from that manifest:\n{link}", file=sys.stderr)


SLACK = PlatformSpec(
    traits=Traits(
        space_noun="workspace",
        has_roles=False,
        has_ephemeral_messages=True,
        anyone_can_own_a_space=False,  # the bot's token is for one workspace
        accounts_span_spaces=False,
        has_commands_in_threads=False,
        person_pattern=r"<@([UW][A-Z0-9]{1,20})(?:\|[^<>]*)?>|([UW][A-Z0-9]{8,20})",
        backfill_pace=3,  # 20 of the 50 calls a minute
        permalink_pattern=r"[\w.-]+(?::\d+)?/archives/\w+/p\d{16}"  # on any workspace's host
        r"|(?:[\w-]+\.)*slack\.com/(?:archives|client|files)(?:/[\w-]+)+",
        how_to_import="Send me the file in our DM, with the message: memory import",
    ),
    tokens=("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"),
    load=_load,
    manifest=_print_manifest,
    id_pattern="[A-Z][A-Z0-9]+",
    user_format="slack:TEAM:USER",
    where_ids_are="in Slack they are in a link or a profile",
)
