"""Four bits a dimension keep a cosine, whatever the embedder's vectors look like."""

import numpy as np
import pytest

from rapport_memory.db import vectors


def dense(random, width):
    return random.normal(size=(60, width))


def sparse(random, width):
    return dense(random, width) * (random.random((60, width)) < 0.01) + np.eye(60, width)


def lopsided(random, width):
    return dense(random, width) + 30 * np.eye(1, width) + 1


async def measured(db, query, others):
    masks = vectors.Masks.of(query)
    async with db.connection() as conn:
        distances = await conn.column(
            f"SELECT {vectors.distance('each', 'q')} FROM unnest(%(all)s::varbit[]) each",
            {"all": vectors.stored(others), **masks.params("q")},
        )
    return masks.similarity(np.array(distances))


@pytest.mark.parametrize("width", [383, 384, 1536])
@pytest.mark.parametrize("make", [dense, sparse, lopsided])
async def test_a_cosine_survives(db, make, width):
    rows = make(np.random.default_rng(1), width).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    errors = await measured(db, rows[0], rows) - rows @ rows[0]
    assert np.sqrt(np.mean(errors**2)) < 0.015
    assert np.abs(errors).max() < 0.05


async def test_a_vector_of_zeros_is_like_nothing(db):
    rows = np.eye(2, 384, dtype=np.float32) * np.float32([[0], [1]])
    assert await measured(db, rows[0], rows) == pytest.approx([0, 0], abs=1e-6)


def test_the_stored_form_stays_the_same():
    """What is stored must be compared with the queries of every later release."""
    assert vectors.stored(np.float32([[0.5, -0.5, 0, 0, 0.1, 0.7, 0, 0]])) == ["xc8c95a59"]
