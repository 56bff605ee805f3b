"""Markdown as Slack messages. Start at `blocks`, which splits; `text` stops pings and images.

`plain` is the fallback for an answer that Slack refuses.
"""

from rapport_bots.slack.markdown.blocks import slack_parts
from rapport_bots.slack.markdown.plain import plain_parts

__all__ = ["plain_parts", "slack_parts"]
