"""Clients of the chat and embedding models.

Start with `chat.py`, the one interface to a chat model. `providers.py` builds LangChain's client
for each provider, and `errors.py` names what can go wrong. `embedder.py` turns text into vectors.
"""
