"""Attached files: from a platform's bytes to stored passages.

intake.py    which files a turn reads, and the messages that they are stored with
reader.py    downloads one, and has it parsed by a process of its own
parser.py    that process: it picks one of `formats/`, and cuts the text into `passages.py`
"""
