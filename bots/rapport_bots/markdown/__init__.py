"""The Markdown handling that adapters share. Each keeps its dialect in its own `markdown` package.

Start at `splitter`, which cuts a long text into messages that each stand alone. `parser` gives
the blocks and inline tokens that an adapter writes into it.
"""
