"""Markdown as Slack messages. Start at `blocks`, which splits; `text` stops pings and images."""

from rapport_bots.slack.markdown.blocks import slack_parts

__all__ = ["slack_parts"]
