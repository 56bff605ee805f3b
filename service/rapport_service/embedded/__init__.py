"""What runs when nothing is configured: a private PostgreSQL and a small local model.

Start at `postgres` or `model`. Each is a `shared_server`, which several commands can use at once
and a `supervisor` process keeps running. `programs` installs their binaries, `home` says where
files live, and `backup` dumps and restores any database, embedded or not.
"""
