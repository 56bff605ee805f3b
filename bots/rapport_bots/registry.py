"""The chat platforms. An entry here gives one its `serve` part, checks, chores and metric."""

from rapport_bots.discord.spec import DISCORD
from rapport_bots.platform.adapter import PlatformSpec
from rapport_bots.platform.traits import Traits
from rapport_bots.slack.spec import SLACK
from rapport_bots.terminal.traits import TERMINAL_TRAITS
from rapport_memory.refs import Platform

PLATFORMS: dict[Platform, PlatformSpec] = {
    Platform.SLACK: SLACK,
    Platform.DISCORD: DISCORD,
}


def traits_of(platform: Platform) -> Traits:
    """Describe any platform, configured or not. The terminal is not served, so has no entry."""
    return TERMINAL_TRAITS if platform is Platform.LOCAL else PLATFORMS[platform].traits
