"""The one LangGraph that every thread runs.

Start with `assistant.py`, which has the nodes. `turn.py` is the graph's input and output, and
`state.py` its state. `prompt.py` fits a prompt to its ceiling, `instructions.py` has the system
message, `tools.py` runs tool calls, and `summaries.py` keeps a long thread's running summary.
"""
