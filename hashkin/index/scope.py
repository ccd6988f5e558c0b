"""Which items a query may return."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hashkin.arrays import Bytes, Integers
from hashkin.index.bits import (
    Bitmap,
    add_slots,
    blocks_for,
    count_before,
    resized,
    slots_in,
)
from hashkin.index.blocks import from_blocks, to_blocks
from hashkin.index.contents import Contents

# Up to this many matches are scanned in full, from a copy of their codes.
FEW_MATCHES = 32_768


class Gathered(NamedTuple):
    """Some slots of the base, with their codes packed into blocks of their own."""

    slots: Integers
    blocks: Bytes


class Scope(NamedTuple):
    """Live items that match. The C kernel reads the fields in this order."""

    bitmap: Bitmap
    sizes: Integers
    """How many lie in each partition, the tail's included."""
    total: int
    gathered: Gathered | None = None
    """If present, covers all of them that are in the base."""


@dataclass(eq=False)
class Selection:
    """Slots that a filter matched, made by `Index.select`."""

    bitmap: Bitmap
    _gathered: Gathered | None = field(default=None, repr=False)
    _latest: tuple[Scope, Scope] | None = field(default=None, repr=False)

    def including(self, slots: Integers, contents: Contents, words: int) -> "Selection":
        bitmap = resized(self.bitmap, words)
        add_slots(bitmap, slots)
        same_in_base = bool((slots >= contents.tail_start).all())
        return Selection(bitmap, self._gathered if same_in_base else None)

    def within(self, live: Scope, contents: Contents) -> Scope:
        """The part that is live. Remembered, since a filter outlasts many queries."""
        latest = self._latest
        if latest is None or latest[0] is not live:
            latest = self._latest = live, self._intersect(live, contents)
        return latest[1]

    def _intersect(self, live: Scope, contents: Contents) -> Scope:
        base = contents.base
        bitmap = resized(self.bitmap, len(live.bitmap))
        bitmap &= live.bitmap
        stored, recent = np.split(bitmap, [blocks_for(len(base.segment))])
        sizes = np.diff(count_before(stored, base.starts))
        sizes += np.bincount(
            contents.tail.segment.partitions[slots_in(recent)], minlength=len(sizes)
        )
        total = int(sizes.sum())
        if total > FEW_MATCHES or len(base.segment) <= 2 * total:
            return Scope(bitmap, sizes, total)
        if self._gathered is None:
            slots = slots_in(self.bitmap[: len(stored)])
            codes = from_blocks(base.segment.blocks, slots, contents.code_bytes)
            self._gathered = Gathered(slots, to_blocks(codes))
        return Scope(bitmap, sizes, total, self._gathered)
