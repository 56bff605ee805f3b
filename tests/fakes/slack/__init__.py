"""A Slack workspace on loopback, for the real SDK to talk to."""

from tests.fakes.slack.driver import FakeSlack

__all__ = ["FakeSlack"]
