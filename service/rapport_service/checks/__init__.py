"""Checks of the setup, for `doctor` and the start of `serve`. Each finding names its fix."""
