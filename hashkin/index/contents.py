"""The base and the delta segment as one range of ordinals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import call
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers
from hashkin.index.bitmaps import WORD, words_for
from hashkin.index.delta import Delta
from hashkin.index.entries import Entries
from hashkin.index.open_file import OpenFile
from hashkin.index.segment import Segment
from hashkin.index.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Base:
    """The sorted segment, and the vectors that its rows point to."""

    segment: Segment
    vectors: Vectors
    byte_vectors: Vectors
    partition_count: int
    source: OpenFile | None = None
    """The index file that the segment was read from."""

    @cached_property
    def files(self) -> list[OpenFile]:
        return [own for own in (self.source, self.vectors.file, self.byte_vectors.file) if own]

    def is_altered(self) -> bool:
        """Whether a mapped file has changed in place. Every query asks."""
        return any(map(call, self._watches))

    @cached_property
    def _watches(self) -> list[Callable[[], bool]]:
        return [file.is_altered for file in self.files if not file.is_copied]

    def verify_vectors(self) -> None:
        for vectors in self.vectors, self.byte_vectors:
            if vectors.file:
                vectors.file.verify()

    @cached_property
    def starts(self) -> Integers:
        """Each partition's first ordinal, and then the number of items."""
        firsts = self.segment.partitions.searchsorted(np.arange(self.partition_count, dtype="u2"))
        return np.append(firsts, len(self.segment))


@dataclass(frozen=True, eq=False)
class Contents:
    """Every item, live or dead. The delta segment's ordinals begin at a multiple of 64."""

    base: Base
    delta: Delta
    code_bytes: int

    @staticmethod
    def of(base: Base, code_bytes: int) -> "Contents":
        nothing = Segment.arrange(base.segment.entries(np.arange(0), code_bytes))
        delta = Delta(nothing, base.vectors.matrix[:0].copy(), base.byte_vectors.matrix[:0].copy())
        return Contents(base, delta, code_bytes)

    @property
    def delta_start(self) -> int:
        return words_for(len(self.base.segment)) * WORD

    def segments(self) -> list[tuple[Segment, int]]:
        """Each segment with its first ordinal."""
        return [(self.base.segment, 0), (self.delta.segment, self.delta_start)]

    def find(self, keys: Integers) -> Integers:
        """Each key's latest ordinal, or -1."""
        if not len(self.delta.segment):
            return self.base.segment.find(keys)
        recent = self.delta.segment.find(keys)
        return np.where(recent < 0, self.base.segment.find(keys), recent + self.delta_start)

    def column(self, name: str, ordinals: Integers) -> NDArray[Any]:
        """One of `Segment`'s columns at ordinals of any shape."""
        stored, recent = getattr(self.base.segment, name), getattr(self.delta.segment, name)
        in_base = ordinals < self.delta_start
        values = np.empty((*ordinals.shape, *stored.shape[1:]), stored.dtype)
        values[in_base] = stored[ordinals[in_base]]
        values[~in_base] = recent[ordinals[~in_base] - self.delta_start]
        return values

    def entries(self, ordinals: Integers) -> Entries:
        in_base = ordinals < self.delta_start
        stored = self.base.segment.entries(ordinals[in_base], self.code_bytes)
        if len(stored) == len(ordinals):
            return stored
        recent = self.delta.segment.entries(ordinals[~in_base] - self.delta_start, self.code_bytes)
        places = np.where(in_base, in_base.cumsum(), len(stored) + (~in_base).cumsum()) - 1
        return Entries.concatenate([stored, recent])[places]

    def vectors_at(self, ordinals: Integers) -> Vectors:
        return self._rows_at(ordinals, "rows", self.base.vectors, self.delta.vectors)

    def byte_vectors_at(self, ordinals: Integers) -> Vectors:
        return self._rows_at(ordinals, "byte_rows", self.base.byte_vectors, self.delta.byte_vectors)

    def read_vectors(self, ordinals: Integers) -> Floats:
        """A few vectors to search with. They are unchecked, so never store or export them."""
        return self.vectors_at(ordinals).resident().take(np.arange(len(ordinals)))

    def read_byte_vectors(self, ordinals: Integers) -> Floats:
        return self.byte_vectors_at(ordinals).resident().take(np.arange(len(ordinals)))

    def _rows_at(self, ordinals: Integers, column: str, stored: Vectors, recent: Floats) -> Vectors:
        rows = self.column(column, ordinals) + (ordinals >= self.delta_start) * len(stored.matrix)
        return Vectors(stored.matrix, rows, recent if len(recent) else None, stored.file)
