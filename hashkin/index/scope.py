"""Which items a query may return."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hashkin.arrays import Flags, Integers
from hashkin.index.bitmaps import WORD, Bitmap, add_slots, has_slots, resized, slots_in
from hashkin.index.plan import FEW_MATCHES


class Scope(NamedTuple):
    """Live items that match. A few are listed, so that a large collection adds no cost."""

    bitmap: Bitmap | None
    slots: Integers | None
    """Ascending. Present only if the bitmap is not."""
    total: int

    @staticmethod
    def of(bitmap: Bitmap) -> "Scope":
        return Scope(bitmap, None, int(np.bitwise_count(bitmap).sum(dtype=np.int64)))

    def listed(self) -> Integers:
        if self.bitmap is not None:
            return slots_in(self.bitmap)
        assert self.slots is not None
        return self.slots

    def as_bitmap(self, words: int) -> Bitmap:
        if self.bitmap is not None:
            return self.bitmap if len(self.bitmap) == words else resized(self.bitmap, words)
        bitmap = np.zeros(words, np.uint64)
        add_slots(bitmap, self.listed())
        return bitmap

    def has(self, slots: Integers) -> Flags:
        if self.bitmap is not None:
            return has_slots(self.bitmap, slots)
        return np.isin(slots, self.listed())


NOTHING = Scope(None, np.zeros(0, np.int64), 0)


@dataclass(eq=False)
class Selection:
    """Slots that a filter matched, made by `Index.select`."""

    matched: Scope = NOTHING
    _latest: tuple[Bitmap, Scope] | None = field(default=None, repr=False)

    def including(self, slots: Integers, live: Bitmap) -> "Selection":
        """With these slots too, which are live and distinct."""
        earlier = self.matched
        if earlier.bitmap is not None or earlier.total + len(slots) > FEW_MATCHES:
            bitmap = earlier.as_bitmap(len(live)).copy()
            add_slots(bitmap, slots)
            return Selection(Scope(bitmap, None, earlier.total + len(slots)))
        slots = np.union1d(earlier.listed(), slots) if earlier.total else np.sort(slots)
        matched = Scope(None, slots, len(slots))
        return Selection(matched, None if earlier.total else (live, matched))

    def within(self, live: Bitmap) -> Scope:
        """The part that is live. Remembered, since a filter outlasts many queries."""
        latest = self._latest
        if latest is None or latest[0] is not live:
            latest = self._latest = live, self._intersect(live)
        return latest[1]

    def _intersect(self, live: Bitmap) -> Scope:
        if self.matched.slots is None:
            return Scope.of(self.matched.as_bitmap(len(live)) & live)
        # An earlier view of the index lacks the slots that were filled since.
        slots = self.matched.slots[self.matched.slots < WORD * len(live)]
        slots = slots[has_slots(live, slots)]
        return Scope(None, slots, len(slots))
