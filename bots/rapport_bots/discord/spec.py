"""Discord's registry entry. Its functions import the rest of the adapter only when called."""

from collections.abc import Callable
from typing import Any

from rapport_bots.platform.adapter import Adapter, PlatformSpec
from rapport_bots.platform.traits import Traits


def _load(settings: Any) -> Adapter[Any]:
    from rapport_bots.discord.adapter import DiscordAdapter

    return DiscordAdapter(settings)


async def _print_instructions(read_settings: Callable[[], Any]) -> None:
    """Print the developer portal's switches and the invite link."""
    from rapport_bots.discord.adapter import DiscordAdapter
    from rapport_bots.discord.invite import setup_instructions

    print(await setup_instructions(DiscordAdapter(read_settings()).config))


DISCORD = PlatformSpec(
    traits=Traits(
        space_noun="server",
        has_roles=True,
        has_ephemeral_messages=False,  # only the answer to a slash command can be hidden
        anyone_can_own_a_space=True,
        accounts_span_spaces=True,
        has_commands_in_threads=True,
        person_pattern=r"<@!?([0-9]{1,20})>|([0-9]{15,20})",
        backfill_pace=0.5,
        permalink_pattern=r"(?:\w+\.)?discord(?:app)?\.com/channels/(?:\d+|@me)(?:/\d+)*",
        how_to_import="Type /memory import in our DM, and attach the file to it.",
    ),
    tokens=("DISCORD_TOKEN",),
    load=_load,
    manifest=_print_instructions,
    id_pattern="[0-9]+",
    user_format="discord:USER",
    where_ids_are="Discord's Developer Mode offers Copy ID",
)
