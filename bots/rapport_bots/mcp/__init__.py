"""Tools from MCP servers. Start reading in `tools.py`, which gives them to a turn.

`config.py` reads the operator's file, `catalog.py` lists what its servers offer, and `approval.py`
asks before a call runs. Only `connection.py` and `results.py` import the SDK, which takes a second.
"""
