"""Unit vectors as pgvector takes them."""

from dataclasses import dataclass

import numpy as np
import orjson
from numpy.typing import NDArray

INDEXED_DIMENSIONS = 4000  # the most that HNSW takes. Of a wider vector it gets the first.


@dataclass(frozen=True)
class QueryVector:
    """A query's vector, and the embedder whose vectors it may be compared with."""

    embedder: int
    vector: NDArray[np.float32]


def literal(vector: NDArray[np.float32]) -> str:
    return orjson.dumps(np.ascontiguousarray(vector), option=orjson.OPT_SERIALIZE_NUMPY).decode()


def vector_params(query: QueryVector | None) -> dict[str, object]:
    """Give the parameters `embedder` and `vector`. Without a query, no chunk matches them."""
    return {"embedder": query and query.embedder, "vector": query and literal(query.vector)}


def indexed(vector: str, width: int) -> str:
    """Write a vector as the HNSW index has it. The columns take any width, but an index one."""
    if width <= INDEXED_DIMENSIONS:
        return f"({vector}::halfvec({width:d}))"
    return f"(subvector({vector}, 1, {INDEXED_DIMENSIONS})::halfvec({INDEXED_DIMENSIONS}))"
