"""Vectors at four bits a dimension, and how pgvector compares a query with them.

Each bit of a stored vector adds or subtracts a fixed amount in one dimension. So its product with
a query is a sum of weights, one for each bit. Written in binary, the weights make a few masks, and
the sum follows from the Hamming distance to each. The error in a cosine is about 0.006 at 384
dimensions, and less with more.
"""

import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

STEP = 0.3352  # between 16 levels, for the least error on a standard normal value
KEPT = 0.9885  # the share of such a value that survives, on average
MASKS = 6
_BIT_WORTH = np.array([8, 4, 2, 1]) * STEP / 2 / KEPT
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_PLACES = (2 ** np.arange(MASKS)).astype(np.uint8)[:, None]
_TOP = 2**MASKS - 1


def stored(vectors: NDArray[np.float32]) -> list[str]:
    """Write unit vectors as bit strings, with a hexadecimal digit for each dimension."""
    digits = np.clip(_spread(vectors) / STEP + 8, 0, 15).astype(np.uint8)
    return [f"x{row.tobytes().decode()}" for row in _HEX_DIGITS[digits]]


@dataclass(frozen=True)
class Masks:
    """A query's unit vector, in the form that stored ones are compared with."""

    bits: list[str]
    _highest: float  # the similarity at a distance of zero
    _slope: float

    @classmethod
    def of(cls, vector: NDArray[np.float32]) -> Self:
        weights = np.outer(_spread(vector) / len(vector), _BIT_WORTH)
        heaviest = float(np.abs(weights).max()) or 1e-12
        levels = np.rint((weights / heaviest + 1) * (_TOP / 2)).astype(np.uint8)
        masks = np.packbits(levels.ravel() & _PLACES, axis=1)
        bits = [f"x{mask.tobytes().hex()[: len(vector)]}" for mask in masks]
        return cls(bits, heaviest * weights.size, 2 * heaviest / _TOP)

    def params(self, name: str) -> dict[str, str]:
        """Give the SQL parameters that `distance` refers to under this name."""
        return dict(zip(mask_names(name), self.bits, strict=True))

    def similarity(self, distances: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn values of `distance` into cosines."""
        return self._highest - self._slope * distances


def mask_names(name: str) -> list[str]:
    return [f"{name}_{place}" for place in range(MASKS)]


def distance(vector: str, masks: str) -> str:
    """Write the SQL for how far a stored vector is from the masks with this name."""
    return " + ".join(
        f"{2**place} * bits_apart({vector}, %({name})s::varbit)"
        for place, name in enumerate(mask_names(masks))
    )


def _spread(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    """Turn unit vectors so that every dimension is near standard normal, whatever the embedder."""
    spectrum = np.fft.fft(vectors * _signs(vectors.shape[-1]))
    return spectrum.real - spectrum.imag  # Hartley's transform, which keeps angles


@cache
def _signs(width: int) -> NDArray[np.float64]:
    return np.frombuffer(hashlib.shake_128().digest(width), np.uint8) % 2 * 2.0 - 1
