"""Conversations: the inbox, turns, replies and commands, and an adapter for each platform."""
