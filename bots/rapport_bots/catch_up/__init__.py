"""Fetching what was written, edited or deleted while no listener heard it.

Start at `scheduler`, which decides when to look. `scan` is one look at a platform's history.
"""

from rapport_bots.catch_up.scheduler import CatchUp

__all__ = ["CatchUp"]
