"""Clients of the chat and embedding models."""
