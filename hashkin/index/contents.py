"""The base and the tail as one range of slots."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers
from hashkin.index.bits import BLOCK, blocks_for
from hashkin.index.entries import Entries
from hashkin.index.segment import Segment
from hashkin.index.tail import Tail
from hashkin.index.vector_file import VectorFile
from hashkin.index.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Base:
    """The sorted segment, and the vectors that its rows point to."""

    segment: Segment
    matrix: Floats
    partition_count: int
    file: VectorFile | None = None
    """Where `matrix` is mapped from."""

    @cached_property
    def starts(self) -> Integers:
        """Each partition's first slot, and then the number of items."""
        firsts = self.segment.partitions.searchsorted(np.arange(self.partition_count, dtype="u2"))
        return np.append(firsts, len(self.segment))


@dataclass(frozen=True, eq=False)
class Contents:
    """Every item that has a slot, live or dead. The tail's slots begin at a whole block."""

    base: Base
    tail: Tail
    code_bytes: int

    @staticmethod
    def of(base: Base, code_bytes: int) -> "Contents":
        nothing = Segment.arrange(base.segment.entries(np.arange(0), code_bytes))
        tail = Tail(nothing, np.zeros((0, base.matrix.shape[1]), np.float32))
        return Contents(base, tail, code_bytes)

    @property
    def tail_start(self) -> int:
        return blocks_for(len(self.base.segment)) * BLOCK

    def segments(self) -> list[tuple[Segment, int]]:
        """Each segment with its first slot."""
        return [(self.base.segment, 0), (self.tail.segment, self.tail_start)]

    def find(self, keys: Integers) -> Integers:
        """Each key's latest slot, or -1."""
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
        base, recent = self.base, self.tail.vectors
        rows = self.column("rows", slots) + (slots >= self.tail_start) * len(base.matrix)
        return Vectors(base.matrix, rows, recent if len(recent) else None, base.file)

    def read_vectors(self, slots: Integers) -> Floats:
        """A copy of a few vectors, whose pages stay mapped for the next query."""
        return replace(self.vectors_at(slots), file=None).take(np.arange(len(slots)))
