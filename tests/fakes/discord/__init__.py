"""Discord on loopback: its REST API, its gateway, and people who use it."""

from tests.fakes.discord.driver import FakeDiscord

__all__ = ["FakeDiscord"]
