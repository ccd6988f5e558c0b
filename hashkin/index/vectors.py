"""A collection's vectors, in memory or mapped from a file."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hashkin.arrays import Floats, Integers

_BATCH_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Vectors:
    """The given rows of a float32 matrix (all of them by default), read a part at a time."""

    matrix: Floats
    rows: Integers | None = None

    def __len__(self) -> int:
        return len(self.matrix if self.rows is None else self.rows)

    @property
    def dimensions(self) -> int:
        return int(self.matrix.shape[1])

    def take(self, positions: Integers) -> Floats:
        """A copy of the vectors at these positions."""
        return self.matrix[positions if self.rows is None else self.rows[positions]]

    def batches(self) -> Iterator[Floats]:
        """Every vector in order, in batches of a bounded size."""
        step = max(1, _BATCH_BYTES // (4 * self.dimensions))
        for start in range(0, len(self), step):
            yield self.take(np.arange(start, min(start + step, len(self))))
