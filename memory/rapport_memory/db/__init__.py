"""All SQL, in a module for each table or job. Most functions take a `Connection` first.

Start with `database.py`, which lends connections and has the erasure fence, and `audience_rule.py`,
which states who may hear what. The tables are explained in `migrations/`.
"""
