"""Reminders and routines. `tools` and `commands` set them, and `firing` queues their turns."""
