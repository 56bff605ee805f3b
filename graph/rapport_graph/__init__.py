"""The one LangGraph that every thread runs: recall, respond, use tools, summarise."""
