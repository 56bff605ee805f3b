"""Today's code opens what a release stored. `generate.py` makes the files under `format_1/`."""
