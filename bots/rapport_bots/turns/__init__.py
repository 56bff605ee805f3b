"""Answering what the inbox stored: in order, once, whatever fails."""
