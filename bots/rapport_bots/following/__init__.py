"""Followed channels, in which all that people say is kept. docs/team.md describes the behaviour.

Start at `commands`, which has `/rapport follow` and posts the `notices`. From then on the inbox
keeps the channel's talk, and `backfill` fetches its past.
"""
