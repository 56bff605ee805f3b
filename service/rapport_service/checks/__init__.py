"""Checks of the setup, for `doctor` and the start of `serve`. Each finding names its fix.

Start at `rapport_service.commands.doctor`, which lists them. A platform's are in its adapter.
"""
