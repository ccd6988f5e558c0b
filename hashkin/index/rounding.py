"""Vectors rounded to whole numbers, and how far that can move a distance.

A stored vector is an 8-bit row: its numbers, zeros up to a multiple of 8, and then two floats, its
scale and its squared length. Rows are handled as float32 words, so that the files and readers of
the float vectors serve them too. A query is rounded to 16 bits. Products are exact integers, so
every kernel gets the same result.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats
from hashkin.index.layout import round_up

_ROW_AMPLITUDE = 127
_PARTIAL_SUMS = 32
_TINY = np.finfo(np.float32).tiny


class Rounded(NamedTuple):
    """(n, d) vectors as whole numbers times a scale each."""

    values: NDArray[np.float64]
    scales: Floats
    squared_lengths: Floats

    def select(self, rows: slice | NDArray[np.integer]) -> "Rounded":
        return Rounded(self.values[rows], self.scales[rows], self.squared_lengths[rows])


def row_words(dimensions: int) -> int:
    return round_up(dimensions, 8) // 4 + 2


def to_rows(vectors: Floats) -> Floats:
    rounded = _rounded(vectors, _ROW_AMPLITUDE)
    rows = np.zeros((len(vectors), row_words(vectors.shape[1])), np.float32)
    rows.view(np.int8)[:, : vectors.shape[1]] = rounded.values
    rows[:, -2], rows[:, -1] = rounded.scales, rounded.squared_lengths
    return rows


def from_rows(rows: Floats, dimensions: int) -> Rounded:
    values = rows.view(np.int8)[:, :dimensions].astype(np.float64)
    return Rounded(values, rows[:, -2], rows[:, -1])


def to_shorts(vectors: Floats) -> Rounded:
    """With the widest 16-bit numbers whose products with a row are summed in 32 bits."""
    return _rounded(vectors, min(2**15 - 1, (2**31 - 1) // _ROW_AMPLITUDE // vectors.shape[1]))


def _rounded(vectors: Floats, amplitude: int) -> Rounded:
    largest = np.abs(vectors).max(axis=1)
    usable = largest > 1e-30
    per_unit = np.divide(amplitude, largest, where=usable, out=np.zeros_like(largest))
    values = np.rint(vectors * per_unit[:, None]).astype(np.float64)
    scales = largest / np.float32(amplitude)
    squares = np.einsum("ij,ij->i", values, values).astype(np.float32)
    return Rounded(values, scales, squares * scales * scales)


def products(queries: Rounded, rows: Rounded) -> Floats:
    """(queries, rows)."""
    dots: Floats = (queries.values @ rows.values.T).astype(np.float32)
    return dots * rows.scales * queries.scales[:, None]


def gaps(queries: Rounded, rows: Rounded) -> Floats:
    """(queries, rows) squared distances."""
    lengths = rows.squared_lengths + queries.squared_lengths[:, None]
    return np.maximum(lengths - 2 * products(queries, rows), 0)


def bounds(query: Rounded, rows: Rounded, caution: float) -> tuple[Floats, Floats]:
    """A range for each squared distance between the vectors that were rounded.

    Rounding moves each number by at most half the scale, and so the two vectors by at most
    e = (s + s') √d / 2. By the triangle inequality the squared distance is then within
    2 e √gap + e² of the gap. The slack covers float32's own rounding, here and in the true
    distance. Errors mostly cancel, so a `caution` below 1 narrows the first term.
    """
    dimensions = np.float32(rows.values.shape[1])
    gap = gaps(query, rows)[0]
    moved = (rows.scales + query.scales) * (np.float32(0.505) * np.sqrt(dimensions))
    slack = (rows.squared_lengths + query.squared_lengths) * np.float32(1e-4) + _TINY * dimensions
    error = (np.sqrt(gap) * (2 * np.float32(caution)) + moved) * moved + slack
    return np.maximum(gap - error, 0), gap + error


def squared_lengths(vectors: Floats) -> Floats:
    """Summed in the C kernel's order, to the same bits."""
    count, dimensions = vectors.shape
    squares = np.zeros((count, round_up(dimensions, _PARTIAL_SUMS)), np.float32)
    np.square(vectors, out=squares[:, :dimensions])
    sums: Floats = squares[:, :_PARTIAL_SUMS].copy()
    for first in range(_PARTIAL_SUMS, dimensions, _PARTIAL_SUMS):
        sums += squares[:, first : first + _PARTIAL_SUMS]
    while half := sums.shape[1] // 2:
        sums = sums[:, :half] + sums[:, half:]
    return sums[:, 0]


def normalised(vectors: Floats) -> Floats:
    lengths: Floats = np.maximum(np.sqrt(squared_lengths(vectors)), _TINY)
    units: Floats = vectors * np.reciprocal(lengths)[:, None]
    return units
