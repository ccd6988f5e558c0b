"""Mode `exact`: true distances to every item in scope, a stretch of items at a time."""

from collections.abc import Iterator

import numpy as np

from hashkin.arrays import Floats, Integers
from hashkin.index.bits import has_slots, slots_in
from hashkin.index.contents import Contents
from hashkin.index.scanner import Scanner
from hashkin.index.scope import Scope

_ITEMS_AT_ONCE = 32_768


def rank(
    scanner: Scanner, scope: Scope, queries: Floats, count: int, excluded: Integers | None
) -> tuple[Integers, Floats]:
    """The `count` nearest slots in order, with their distances."""
    kept: list[tuple[Integers, Floats]] = []
    for slots in _stretches(scanner.contents, scope):
        distances = scanner.measure(queries, slots)
        if excluded is not None:
            distances[slots == excluded[:, None]] = np.inf
        kept.append(scanner.best(slots, distances, min(count, len(slots))))
        if sum(own.shape[1] for own, _ in kept) > max(2 * count, _ITEMS_AT_ONCE):
            kept = [_merged(scanner, kept, count)]
    if len(kept) == 1 and kept[0][0].shape[1] == count:
        return kept[0]
    return _merged(scanner, kept, count)


def _merged(
    scanner: Scanner, parts: list[tuple[Integers, Floats]], count: int
) -> tuple[Integers, Floats]:
    slots, distances = zip(*parts, strict=True)
    return scanner.best(np.hstack(slots), np.hstack(distances), count)


def _stretches(contents: Contents, scope: Scope) -> Iterator[Integers]:
    if scope.total <= _ITEMS_AT_ONCE:
        yield slots_in(scope.bitmap)
        return
    # Key order is close to the vector file's own, so the disk reads ahead.
    for segment, first in contents.segments():
        for start in range(0, len(segment.sorted_slots), _ITEMS_AT_ONCE):
            slots = segment.sorted_slots[start : start + _ITEMS_AT_ONCE].astype(np.int64) + first
            slots = slots[has_slots(scope.bitmap, slots)]
            if len(slots):
                yield slots
