"""Hybrid search over the messages and facts that an audience may have. No chat model takes part.

Start at `recall.py`. `scorer` takes a query through `query_parser` (with `dates`), `shortlist` (for
a large history), `similarity` (vectors and BM25), `scores` (with `sessions`) and
`scored_candidates`. For a prompt, `subqueries` first splits the message, `cutoff` (with `repeats`)
keeps what is relevant, and `episodes` excerpts it. `lookup` serves the model's tools. `results` has
the types that go in and come out.

`index.py` is the writing side. Both sides use `terms`, `text_features` and `embeddings`.
`keywords` finds words in their other forms, for erasing. docs/recall.md describes the ranking.
"""
