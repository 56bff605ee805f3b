"""The registry's platforms, as the settings configure them."""

from typing import Any

from rapport_bots.platform.adapter import Adapter
from rapport_bots.platform.findings import Finding
from rapport_bots.registry import PLATFORMS
from rapport_memory.refs import Platform
from rapport_service.settings import Settings
from rapport_service.wiring import build_policy

_TOKENS = ", or ".join(" and ".join(spec.tokens) for spec in PLATFORMS.values())
_MANIFESTS = " or ".join(f"`rapport manifest {platform}`" for platform in PLATFORMS)
NO_PLATFORM = f"No platform is set up. Set {_TOKENS}; {_MANIFESTS} starts you off."


def configured(settings: Settings) -> dict[Platform, Adapter[Any]]:
    """Load the adapter of each platform that has a token. The first call imports their SDKs."""
    fields = Settings.variables()
    return {
        platform: spec.load(settings)
        for platform, spec in PLATFORMS.items()
        if any(getattr(settings, fields[token]) for token in spec.tokens)
    }


async def check(settings: Settings, platform: Platform, *, listens: bool = True) -> list[Finding]:
    """Ask a platform about the setup. A process that only replies needs no way to get events."""
    adapter = PLATFORMS[platform].load(settings)
    return await adapter.check(listens=listens, has_allow_list=bool(build_policy(settings).allowed))
