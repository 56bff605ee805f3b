"""Answering what the inbox stored: in order, once, whatever fails.

Start with `run_turn` in `turn.py`. `runner.py` calls it for each of a thread's pending turns, under
that thread's lease, `reply_recorder.py` stores its answer, and `reply_sink.py` gets that to the
platform.
"""
