"""The base and the tail as one range of slots."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers
from hashkin.index.bitmaps import WORD, words_for
from hashkin.index.entries import Entries
from hashkin.index.segment import Segment
from hashkin.index.tail import Tail
from hashkin.index.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Base:
    """The sorted segment, and the vectors that its rows point to."""

    segment: Segment
    vectors: Vectors
    byte_vectors: Vectors
    partition_count: int

    @cached_property
    def starts(self) -> Integers:
        """Each partition's first slot, and then the number of items."""
        firsts = self.segment.partitions.searchsorted(np.arange(self.partition_count, dtype="u2"))
        return np.append(firsts, len(self.segment))


@dataclass(frozen=True, eq=False)
class Contents:
    """Every item that has a slot, live or dead. The tail's slots begin at a whole word."""

    base: Base
    tail: Tail
    code_bytes: int

    @staticmethod
    def of(base: Base, code_bytes: int) -> "Contents":
        nothing = Segment.arrange(base.segment.entries(np.arange(0), code_bytes))
        tail = Tail(nothing, base.vectors.matrix[:0].copy(), base.byte_vectors.matrix[:0].copy())
        return Contents(base, tail, code_bytes)

    @property
    def tail_start(self) -> int:
        return words_for(len(self.base.segment)) * WORD

    def segments(self) -> list[tuple[Segment, int]]:
        """Each segment with its first slot."""
        return [(self.base.segment, 0), (self.tail.segment, self.tail_start)]

    def find(self, keys: Integers) -> Integers:
        """Each key's latest slot, or -1."""
        if not len(self.tail.segment):
            return self.base.segment.find(keys)
        recent = self.tail.segment.find(keys)
        return np.where(recent < 0, self.base.segment.find(keys), recent + self.tail_start)

    def column(self, name: str, slots: Integers) -> NDArray[Any]:
        """One of `Segment`'s columns at slots of any shape."""
        stored, recent = getattr(self.base.segment, name), getattr(self.tail.segment, name)
        in_base = slots < self.tail_start
        values = np.empty((*slots.shape, *stored.shape[1:]), stored.dtype)
        values[in_base] = stored[slots[in_base]]
        values[~in_base] = recent[slots[~in_base] - self.tail_start]
        return values

    def entries(self, slots: Integers) -> Entries:
        in_base = slots < self.tail_start
        stored = self.base.segment.entries(slots[in_base], self.code_bytes)
        if len(stored) == len(slots):
            return stored
        recent = self.tail.segment.entries(slots[~in_base] - self.tail_start, self.code_bytes)
        places = np.where(in_base, in_base.cumsum(), len(stored) + (~in_base).cumsum()) - 1
        return Entries.concatenate([stored, recent])[places]

    def vectors_at(self, slots: Integers) -> Vectors:
        return self._rows_at(slots, "rows", self.base.vectors, self.tail.vectors)

    def byte_vectors_at(self, slots: Integers) -> Vectors:
        return self._rows_at(slots, "byte_rows", self.base.byte_vectors, self.tail.byte_vectors)

    def read_vectors(self, slots: Integers) -> Floats:
        """A copy of a few vectors, whose pages stay mapped for the next query."""
        return self.vectors_at(slots).resident().take(np.arange(len(slots)))

    def read_byte_vectors(self, slots: Integers) -> Floats:
        return self.byte_vectors_at(slots).resident().take(np.arange(len(slots)))

    def _rows_at(self, slots: Integers, column: str, stored: Vectors, recent: Floats) -> Vectors:
        rows = self.column(column, slots) + (slots >= self.tail_start) * len(stored.matrix)
        return Vectors(stored.matrix, rows, recent if len(recent) else None, stored.file)
