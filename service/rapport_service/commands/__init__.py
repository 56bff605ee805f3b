"""What each `rapport` command does. Start at `rapport_service.cli`, which declares them.

It imports a module of these only when its command runs, to start quickly. `input` and
`user_options` are shared helpers. Slash commands are in `rapport_bots.commands`.
"""
