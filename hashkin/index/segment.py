"""Items laid out for scanning. An index has two segments: a sorted base and a short tail."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Bytes, Integers
from hashkin.index.blocks import from_blocks, to_blocks
from hashkin.index.entries import Entries, Labels
from hashkin.model import Encoding


@dataclass(frozen=True, eq=False)
class Segment:
    """Columns by slot. Their names are the index file's sections."""

    blocks: Bytes
    keys: Integers
    rows: NDArray[np.uint32]
    partitions: NDArray[np.uint16]
    categories: NDArray[np.uint16]
    probabilities: NDArray[np.float16]
    label_starts: NDArray[np.uint32]
    label_categories: NDArray[np.uint16]
    sorted_keys: Integers
    """Each key once, ascending."""
    sorted_slots: NDArray[np.uint32]
    """The latest slot of each of `sorted_keys`."""

    @staticmethod
    def arrange(entries: Entries) -> "Segment":
        """Entries with ascending keys, sorted by partition and then by key."""
        order = np.argsort(entries.partitions, kind="stable")
        slots = np.empty(len(order), np.uint32)
        slots[order] = np.arange(len(order))
        placed = entries[order]
        return Segment(
            to_blocks(placed.encoding.codes),
            placed.keys,
            placed.rows,
            placed.partitions,
            placed.encoding.categories,
            placed.encoding.probabilities,
            placed.labels.starts,
            placed.labels.categories,
            entries.keys,
            slots,
        )

    def __len__(self) -> int:
        return len(self.keys)

    def columns(self) -> dict[str, NDArray[Any]]:
        return {column.name: getattr(self, column.name) for column in fields(self)}

    def entries(self, slots: Integers, code_bytes: int) -> Entries:
        codes = from_blocks(self.blocks, slots, code_bytes)
        return Entries(
            self.keys[slots],
            self.rows[slots],
            self.partitions[slots],
            Encoding(codes, self.categories[slots], self.probabilities[slots]),
            Labels(self.label_starts, self.label_categories)[slots],
        )

    def find(self, keys: Integers) -> Integers:
        """Each key's latest slot, or -1."""
        if not len(self.sorted_keys):
            return np.full(len(keys), -1)
        places = np.minimum(self.sorted_keys.searchsorted(keys), len(self.sorted_keys) - 1)
        return np.where(self.sorted_keys[places] == keys, self.sorted_slots[places], np.int64(-1))
