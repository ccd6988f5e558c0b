"""Samples of a collection to learn a fit from."""

import numpy as np

from hashkin.arrays import Floats, Integers, Metric
from hashkin.index.rounding import normalised
from hashkin.index.vectors import Vectors
from hashkin.progress import Progress

_FIRST_ITEMS, _FIRST_NUMBERS = 16_000, 16_000_000
_NUMBERS_AT_ONCE = 4_000_000
_ITEMS_FOR_MEDIAN = 500
# A vector is wild if it lies this many times as far out as most do. One would take the first axis.
_WILD_FACTOR, _USUAL_SHARE = 10, 0.85


class Sampler:
    """Its vectors are centred and in units near 1, whose squares neither overflow nor vanish."""

    def __init__(self, vectors: Vectors, metric: Metric, random: np.random.Generator) -> None:
        self._vectors, self._metric, self._random = vectors, metric, random
        rows = self._read(self._drawn(min(_FIRST_ITEMS, _FIRST_NUMBERS // vectors.dimensions)))
        self._median = np.median(rows[:_ITEMS_FOR_MEDIAN], axis=0)
        usual = float(np.quantile(self._distances(rows), _USUAL_SHARE))
        self._farthest = _WILD_FACTOR * usual or np.inf
        rows = self._tame(rows)
        self.mean: Floats = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.unit = np.float32(max(np.abs(rows - self.mean).max(), 1e-30))
        self.first: Floats = (rows - self.mean) / self.unit

    def projected(self, projection: Floats, count: int, progress: Progress) -> Floats:
        """Up to this many, shuffled."""
        positions, filled = np.sort(self._drawn(count)), 0
        points = np.empty((len(positions), projection.shape[1]), np.float32)
        step = max(1, _NUMBERS_AT_ONCE // self._vectors.dimensions)
        for start in range(0, len(positions), step):
            progress("sampling", start / len(positions))
            rows = self._tame(self._read(positions[start : start + step]))
            points[filled : filled + len(rows)] = (rows - self.mean) / self.unit @ projection
            filled += len(rows)
        self._random.shuffle(points[:filled].view(f"V{points.strides[0]}")[:, 0])  # whole rows
        return points[:filled]

    def _drawn(self, count: int) -> Integers:
        return self._random.choice(len(self._vectors), min(len(self._vectors), count), False)

    def _read(self, positions: Integers) -> Floats:
        rows = self._vectors.take(positions)
        return normalised(rows) if self._metric == "cosine" else rows

    def _distances(self, rows: Floats) -> Floats:
        offsets = rows - self._median
        distances: Floats = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        return distances

    def _tame(self, rows: Floats) -> Floats:
        return rows[self._distances(rows) <= self._farthest]
