"""The ways in which platforms differ that matter outside their adapters."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What commands and access rules ask about a platform, instead of asking for its name."""

    space_noun: str  # what its users call a space, such as "workspace"
    has_roles: bool  # members have roles, which the allow and block lists can name
    has_ephemeral_messages: bool  # the bot can, unasked, show one person a message in a channel
    anyone_can_own_a_space: bool  # so being the admin of a space with the bot in it proves nothing
    accounts_span_spaces: bool  # a person has one account for all spaces, not one in each
    has_commands_in_threads: bool  # a slash command can be typed inside a thread
    person_pattern: str  # matches a typed mention or user id, and captures the id in one group
    backfill_pace: float = 0  # seconds between two pages, to leave most calls for answers
    permalink_pattern: str = ""  # matches a link to a message or channel, from its host to its ids
    how_to_import: str  # tells a person how to hand the bot a file for `/memory import`
