"""Items as plain columns: the form in which they move into, out of and between segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Bytes, Integers
from hashkin.model import Encoding

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Labels:
    """Given labels: item i has `categories[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.uint32]
    categories: NDArray[np.uint16]

    @staticmethod
    def of(matrix: "csr_array | None", count: int) -> "Labels":
        if matrix is None:
            return Labels(np.zeros(count + 1, np.uint32), np.zeros(0, np.uint16))
        items, categories = matrix.nonzero()
        return Labels(_starts(np.bincount(items, minlength=count)), categories.astype(np.uint16))

    @staticmethod
    def of_lists(lists: Sequence[Sequence[int]]) -> "Labels":
        counts = np.fromiter(map(len, lists), np.int64, len(lists))
        return Labels(_starts(counts), np.fromiter(chain.from_iterable(lists), np.uint16))

    @staticmethod
    def concatenate(parts: Sequence["Labels"]) -> "Labels":
        counts = np.concatenate([part.counts for part in parts])
        return Labels(_starts(counts), np.concatenate([part.categories for part in parts]))

    @property
    def counts(self) -> Integers:
        return np.diff(self.starts).astype(np.int64)

    def __getitem__(self, items: Integers) -> "Labels":
        firsts = self.starts[items].astype(np.int64)
        counts = self.starts[items + 1] - firsts
        starts = _starts(counts)
        places = np.repeat(firsts - starts[:-1], counts) + np.arange(starts[-1])
        return Labels(starts, self.categories[places])


def _starts(counts: Integers) -> NDArray[np.uint32]:
    starts = np.zeros(len(counts) + 1, np.uint32)
    starts[1:] = counts.cumsum()
    return starts


@dataclass(frozen=True, eq=False)
class Entries:
    """All that an index keeps of some items, except the vectors, which the rows point to."""

    keys: Integers
    rows: NDArray[np.uint32]
    byte_rows: NDArray[np.uint32]
    partitions: NDArray[np.uint16]
    records: Bytes
    """As in `Quantised`."""
    encoding: Encoding
    labels: Labels | None
    """None unless the model knows categories."""

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, items: Integers) -> "Entries":
        return Entries(
            self.keys[items],
            self.rows[items],
            self.byte_rows[items],
            self.partitions[items],
            self.records[items],
            self.encoding[items],
            self.labels and self.labels[items],
        )

    @staticmethod
    def concatenate(parts: Sequence["Entries"]) -> "Entries":
        labels = [part.labels for part in parts if part.labels]
        return Entries(
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.byte_rows for part in parts]),
            np.concatenate([part.partitions for part in parts]),
            np.concatenate([part.records for part in parts]),
            Encoding.concatenate([part.encoding for part in parts]),
            Labels.concatenate(labels) if labels else None,
        )
