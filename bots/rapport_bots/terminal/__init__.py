"""The terminal adapter: `rapport chat`."""
