"""Which items a query may return."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hashkin.arrays import Flags, Integers
from hashkin.index.bitmaps import WORD, Bitmap, add_ordinals, has_ordinals, ordinals_in, resized
from hashkin.index.plan import FEW_MATCHES


class FilterBitmap(NamedTuple):
    """Live items that match. A few are listed, so that a large collection adds no cost."""

    bitmap: Bitmap | None
    ordinals: Integers | None
    """Ascending. Present only if the bitmap is not."""
    total: int

    @staticmethod
    def of(bitmap: Bitmap) -> "FilterBitmap":
        return FilterBitmap(bitmap, None, int(np.bitwise_count(bitmap).sum(dtype=np.int64)))

    def listed(self) -> Integers:
        if self.bitmap is not None:
            return ordinals_in(self.bitmap)
        assert self.ordinals is not None
        return self.ordinals

    def as_bitmap(self, words: int) -> Bitmap:
        if self.bitmap is not None:
            return self.bitmap if len(self.bitmap) == words else resized(self.bitmap, words)
        bitmap = np.zeros(words, np.uint64)
        add_ordinals(bitmap, self.listed())
        return bitmap

    def has(self, ordinals: Integers) -> Flags:
        if self.bitmap is not None:
            return has_ordinals(self.bitmap, ordinals)
        return np.isin(ordinals, self.listed())


NOTHING = FilterBitmap(None, np.zeros(0, np.int64), 0)


@dataclass(eq=False)
class Selection:
    """Ordinals that a filter matched, made by `Index.select`."""

    matched: FilterBitmap = NOTHING
    _latest: tuple[Bitmap, FilterBitmap] | None = field(default=None, repr=False)

    def including(self, ordinals: Integers, live: Bitmap) -> "Selection":
        """With these ordinals too, which are live and distinct."""
        earlier = self.matched
        if earlier.bitmap is not None or earlier.total + len(ordinals) > FEW_MATCHES:
            bitmap = earlier.as_bitmap(len(live)).copy()
            add_ordinals(bitmap, ordinals)
            return Selection(FilterBitmap(bitmap, None, earlier.total + len(ordinals)))
        ordinals = np.union1d(earlier.listed(), ordinals) if earlier.total else np.sort(ordinals)
        matched = FilterBitmap(None, ordinals, len(ordinals))
        return Selection(matched, None if earlier.total else (live, matched))

    def within(self, live: Bitmap) -> FilterBitmap:
        """The part that is live. Remembered, since a filter outlasts many queries."""
        latest = self._latest
        if latest is None or latest[0] is not live:
            latest = self._latest = live, self._intersect(live)
        return latest[1]

    def _intersect(self, live: Bitmap) -> FilterBitmap:
        if self.matched.ordinals is None:
            return FilterBitmap.of(self.matched.as_bitmap(len(live)) & live)
        # An earlier view of the index lacks the ordinals that were added since.
        ordinals = self.matched.ordinals[self.matched.ordinals < WORD * len(live)]
        ordinals = ordinals[has_ordinals(live, ordinals)]
        return FilterBitmap(None, ordinals, len(ordinals))
