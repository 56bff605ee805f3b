"""The Slack adapter."""

from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.config import SlackConfig
from rapport_bots.slack.listener import SlackListener
from rapport_bots.slack.manifest import create_app_link, manifest
from rapport_bots.slack.setup import check

__all__ = ["SlackClient", "SlackConfig", "SlackListener", "check", "create_app_link", "manifest"]
