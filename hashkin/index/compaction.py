"""Folding the delta segment, and any later changes, into a new base whose vectors are in files."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers
from hashkin.index.entries import Entries
from hashkin.index.index import Index
from hashkin.index.segment import Segment
from hashkin.index.types import Changes
from hashkin.index.vector_file import VectorWriter, appending
from hashkin.index.vectors import Vectors

NO_VECTORS = Vectors(np.zeros((0, 0), np.float32))
"""The 8-bit rows of an index that has no fit."""


def compact(
    folder: Path, start: Index, changes: Iterable[Changes], files: ExitStack
) -> tuple[Segment, list[Vectors]]:
    """The live items after the changes, and their float and 8-bit vectors."""
    contents, ordinals = start.contents, start.ordinals_by_key()
    entries = contents.entries(ordinals)
    floats = _Appender(folder, contents.base.vectors, files)
    rounded = _Appender(folder, contents.base.byte_vectors, files)
    in_delta = ordinals >= contents.delta_start
    lacking = np.flatnonzero(in_delta | floats.is_new)
    entries.rows[lacking] = floats.copy(contents.vectors_at(ordinals[lacking]))
    lacking = _by_partition(entries, np.flatnonzero(in_delta | rounded.is_new))
    entries.byte_rows[lacking] = rounded.copy(contents.byte_vectors_at(ordinals[lacking]))
    entries = _fold(entries, changes, start, floats, rounded)
    everything = np.arange(len(entries))
    vectors = [
        floats.finish(entries.rows, everything),
        rounded.finish(entries.byte_rows, _by_partition(entries, everything)),
    ]
    return Segment.arrange(entries), vectors


def _by_partition(entries: Entries, items: Integers) -> Integers:
    """An exact search reads the 8-bit rows in the order of the ordinals, and so should the file."""
    return items[entries.partitions[items].argsort(kind="stable")]


def _is_jumbled(rows: Integers) -> bool:
    return bool(4 * (np.diff(rows) < 0).sum() > len(rows))


class _Appender:
    """Adds to the file that some vectors are in, or to a new one if the folder lacks it."""

    def __init__(self, folder: Path, vectors: Vectors, files: ExitStack) -> None:
        present = vectors.file
        if present and not present.can_extend_in(folder):
            present = None
        self.is_new = present is None
        self._folder, self._words, self._files = folder, vectors.dimensions, files
        self._writer: VectorWriter | None = None
        self._unordered = 0
        if self._words:
            self._writer = files.enter_context(appending(folder, self._words, present))

    def append(self, rows: Floats) -> Integers:
        self._unordered += len(rows)
        return self._writer.append(rows) if self._writer else np.zeros(len(rows), np.int64)

    def copy(self, vectors: Vectors) -> Integers:
        if self._writer is None:
            return np.zeros(len(vectors), np.int64)
        first = self._writer.rows
        rows, file = vectors.rows, vectors.file
        stored = np.arange(0) if rows is None else rows[rows < len(vectors.matrix)]
        # For rows in no order, checking the whole file afterwards is cheaper than block by block.
        at_once = _is_jumbled(stored)
        for batch in (vectors.resident() if at_once else vectors).batches():
            self._writer.append(batch)
        if file and at_once:
            file.verify()
        return np.arange(first, self._writer.rows)

    def finish(self, rows: NDArray[np.uint32], order: Integers) -> Vectors:
        """The file, durable. If it is mostly dead, or out of order, `rows` move to a new one."""
        if self._writer is None:
            return NO_VECTORS
        file, live = self._writer.finish(), rows[order].astype(np.int64)
        is_jumbled = 2 * self._unordered > len(live) and _is_jumbled(live)
        if self._writer.rows > 2 * len(live) or is_jumbled:
            self._writer = self._files.enter_context(appending(self._folder, self._words, None))
            rows[order] = self.copy(Vectors(file.matrix, live, file=file))
            file = self._writer.finish()
        return Vectors(file.matrix, file=file)


def _fold(
    entries: Entries,
    changes: Iterable[Changes],
    start: Index,
    floats: _Appender,
    rounded: _Appender,
) -> Entries:
    """The entries, by key, that are left after all the changes."""
    parts, keys, written = [entries], [entries.keys], [np.ones(len(entries), bool)]
    for change in changes:
        quantised = start.coder.quantiser(change.vectors)
        rows = floats.append(change.vectors), rounded.append(quantised.rows)
        parts.append(
            start.coder.entries(change.keys, *rows, quantised, change.encoding, change.labels)
        )
        keys += [np.array(change.removed, np.int64), parts[-1].keys]
        written += [np.zeros(len(change.removed), bool), np.ones(len(change.keys), bool)]
    if len(parts) == 1:
        return entries
    events, is_write = np.concatenate(keys), np.concatenate(written)
    order = events.argsort(kind="stable")
    last = order[np.diff(events[order], append=events.max(initial=0) + 1) != 0]
    entries = Entries.concatenate(parts)
    del parts, keys
    return entries[(is_write.cumsum() - 1)[last[is_write[last]]]]
