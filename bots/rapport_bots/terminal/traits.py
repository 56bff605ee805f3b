"""How the terminal differs from the chat platforms."""

from rapport_bots.platform.traits import Traits

TERMINAL_TRAITS = Traits(
    space_noun="space",
    has_roles=False,
    has_ephemeral_messages=False,
    anyone_can_own_a_space=False,
    accounts_span_spaces=False,
    has_commands_in_threads=True,
    person_pattern=r"@?(.{1,200})",
    how_to_import="Leave the chat and run: rapport import FILE --user NAME",
)
