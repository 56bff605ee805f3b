"""Hybrid search over the messages and facts that an audience may have. No chat model takes part.

Start at `recall.py`. A search runs through `query_parser` (with `dates`), `similarity` (vectors and
BM25), `scores` (with `sessions`) and `scored_candidates`. For a prompt, `cutoff` then keeps what is
relevant and `episodes` excerpts it. `results` has the types that go in and come out.

`index.py` is the writing side. Both sides use `terms`, `text_features` and `embeddings`.
docs/recall.md describes the ranking.
"""
