"""A tool for the bot, added without changing Rapport.

PYTHONPATH=examples RAPPORT_TOOLS=dice_tool:roll rapport chat
"""

from random import randint

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool


@tool
def roll(sides: int, config: RunnableConfig) -> str:
    """Roll a die with this many sides."""
    user = config["configurable"]["user"]  # set by Rapport; the model cannot choose it
    return f"{user} rolled {randint(1, sides)}"
