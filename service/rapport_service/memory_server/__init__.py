"""One person's memory as an MCP server.

`server` declares the tools and speaks the protocol. It imports nothing slow, so that a client gets
its handshake while `memory`, which does the work, is still loading.
"""
