"""What a model makes of a batch of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Bytes, Flags, Integers


@dataclass(frozen=True, eq=False)
class Encoding:
    """Codes and predictions for n items."""

    codes: Bytes
    """(n, bytes), in numpy.packbits order."""
    categories: NDArray[np.uint16]
    """(n, kept) positions in `Model.categories`, the most probable first; see `Ranking`."""
    probabilities: NDArray[np.float16]
    """(n, kept), matching `categories`."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Integers | Flags) -> "Encoding":
        return Encoding(self.codes[rows], self.categories[rows], self.probabilities[rows])

    @staticmethod
    def concatenate(parts: Sequence["Encoding"]) -> "Encoding":
        return Encoding(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.categories for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
        )

    def to_records(self) -> Bytes:
        """One row of bytes an item, as the database keeps it: code, categories, probabilities."""
        categories = np.ascontiguousarray(self.categories, "<u2").view(np.uint8)
        probabilities = np.ascontiguousarray(self.probabilities, "<f2").view(np.uint8)
        return np.hstack([self.codes, categories, probabilities])

    @staticmethod
    def from_records(records: Bytes, code_bytes: int) -> "Encoding":
        """The inverse of `to_records`."""
        categories, probabilities = np.hsplit(records[:, code_bytes:], 2)
        return Encoding(
            records[:, :code_bytes].copy(),
            categories.copy().view("<u2"),
            probabilities.copy().view("<f2"),
        )
