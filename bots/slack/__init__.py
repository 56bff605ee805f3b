"""The Slack adapter."""

from bots.slack.client import SlackClient
from bots.slack.config import SlackConfig
from bots.slack.listener import SlackListener
from bots.slack.manifest import create_app_link, manifest
from bots.slack.setup import check

__all__ = ["SlackClient", "SlackConfig", "SlackListener", "check", "create_app_link", "manifest"]
