"""A vector as a fit sees it: its partition, its RaBitQ code and its 8-bit row.

RaBitQ is Gao and Long's (SIGMOD 2024). With x and q projected, c the centre of x's partition,
r = x - c and y the signs of r, an item keeps y, a slope s = 2 |r|² / <y, r> and an offset
o = |r|² + s <y, c>. Then |q - x|² is about o + |q - c|² - s <y, q>. The last product does not
involve c, so one set of look-up tables serves a query in all partitions. The axes that the
projection drops count as a part of r that has no bits.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Bytes, Floats, Metric
from hashkin.index import rounding
from hashkin.index.fit import Fit
from hashkin.index.layout import FACTOR_BYTES
from hashkin.index.rounding import Rounded
from hashkin.kernel import NUMPY, kernel_name, native
from hashkin.kernel.parallel import in_parts

# Distances are ordered by their leading bits, and then by a number in place of the rest.
MAX_ORDERED = 1024
# Groups are opened until they hold this many centres for each partition taken.
_FIRST_GROUPS = 6
_CENTRES_A_PROBE = 12
# A loose partition's items lie farther off than its centre suggests, by this share of its spread.
_HANDICAP = np.float32(0.35)
# A residual that lies mostly along dropped axes would get an endless slope.
_LEAST_COSINE = np.float32(0.2)
_TAKEN = np.iinfo(np.uint32).max
_ROWS_A_THREAD = 512


class Quantised(NamedTuple):
    partitions: NDArray[np.uint16]
    records: Bytes
    """The signs, in numpy.packbits order, and then the offset and the slope."""
    rows: Floats


class Point(NamedTuple):
    """One vector."""

    whole: Rounded
    rotated: Floats
    projected: Rounded
    dropped: np.float32
    """The squared length that the projection loses."""


class Probe(NamedTuple):
    partition: int
    to_centre: np.float32
    """The squared distance."""
    remoteness: np.float32
    """What partitions are ranked by: that distance within the projection, plus a handicap."""
    spread: np.float32
    centre: np.float32
    """Its squared length."""


class Quantiser:
    """Without a fit, there is one partition, and records and rows are empty."""

    def __init__(self, fit: Fit | None, metric: Metric) -> None:
        self.fit = fit
        self.partition_count = len(fit.centres) if fit else 1
        self.record_bytes = fit.bits // 8 + FACTOR_BYTES if fit else 0
        self.row_words = rounding.row_words(len(fit.mean)) if fit else 0
        self._cosine = metric == "cosine"

    @cached_property
    def handle(self) -> object | None:
        if (fit := self.fit) is None:
            return None
        arrays = fit.mean, fit.axes, fit.groups, fit.centres, fit.spreads, fit.group_starts
        return native.fit(self._cosine, fit.bits, *arrays)

    def __call__(self, vectors: Floats) -> Quantised:
        """An item's result depends on neither its batch nor the kernel."""
        count = len(vectors)
        made = Quantised(
            np.zeros(count, np.uint16),
            np.empty((count, self.record_bytes), np.uint8),
            np.empty((count, self.row_words), np.float32),
        )
        if self.fit is None or not count:
            return made
        vectors = np.ascontiguousarray(vectors, np.float32)
        if (variant := kernel_name()) == NUMPY:
            self.reference.fill(rounding.normalised(vectors) if self._cosine else vectors, made)
            return made
        handle = self.handle

        def fill(part: slice) -> None:
            native.quantise(variant, handle, vectors[part], *(column[part] for column in made))

        in_parts(fill, count, _ROWS_A_THREAD, max(count, _ROWS_A_THREAD))
        return made

    @cached_property
    def reference(self) -> "ReferenceQuantiser":
        assert self.fit is not None
        return ReferenceQuantiser(self.fit)


class ReferenceQuantiser:
    """csrc/quantiser.c in NumPy. Vectors are of unit length if the metric is cosine."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._axes = rounding.from_rows(fit.axes, len(fit.mean))
        self._groups = rounding.from_rows(fit.groups, fit.bits)
        self._centres = rounding.from_rows(fit.centres, fit.bits)

    def point(self, vector: Floats) -> Point:
        whole = rounding.to_shorts(vector[None] - self._fit.mean)
        rotated = rounding.products(whole, self._axes)
        projected = rounding.to_shorts(rotated)
        dropped = np.maximum(whole.squared_lengths - projected.squared_lengths, 0)
        return Point(whole, rotated[0], projected, dropped[0])

    def probes(self, point: Point) -> Iterator[Probe]:
        """Every partition, roughly the least remote first."""
        starts, spreads = self._fit.group_starts.tolist(), self._fit.spreads
        closed = _order_keys(rounding.gaps(point.projected, self._groups)[0]).argsort().tolist()
        opened: list[tuple[int, Floats, NDArray[np.uint32]]] = []
        leaders, centres = np.full(len(closed), _TAKEN, np.uint32), 0
        for taken in range(1, starts[-1] + 1):
            while closed and (len(opened) < _FIRST_GROUPS or centres < _CENTRES_A_PROBE * taken):
                group = closed.pop(0)
                own = slice(starts[group], starts[group + 1])
                gaps = rounding.gaps(point.projected, self._centres.select(own))[0]
                opened.append((own.start, gaps, _order_keys(gaps + _HANDICAP * spreads[own])))
                leaders[len(opened) - 1] = opened[-1][2].min() // MAX_ORDERED
                centres += len(gaps)
            turn = int(leaders.argmin())
            first, gaps, keys = opened[turn]
            place = int(keys.argmin())
            keys[place] = _TAKEN
            leaders[turn] = keys.min() // MAX_ORDERED
            gap, partition = gaps[place], first + place
            spread, centre = spreads[partition], self._centres.squared_lengths[partition]
            yield Probe(partition, gap + point.dropped, gap + _HANDICAP * spread, spread, centre)

    def fill(self, vectors: Floats, made: Quantised) -> None:
        made.rows[:] = rounding.to_rows(vectors - self._fit.mean)
        for row, vector in enumerate(vectors):
            point = self.point(vector)
            partition, to_centre, *_ = next(self.probes(point))
            made.partitions[row] = partition
            made.records[row] = self._record(point.projected, partition, to_centre)

    def _record(self, point: Rounded, partition: int, squared: np.float32) -> Bytes:
        own, scale = point.values[0].astype(np.float32), point.scales[0]
        centre, centre_scale = self._centres.values[partition], self._centres.scales[partition]
        bits = own * scale >= centre.astype(np.float32) * centre_scale
        signs = np.where(bits, 1.0, -1.0)
        to_centre = np.float32(signs @ centre) * centre_scale
        along = np.float32(signs @ point.values[0]) * scale - to_centre
        along = max(along, _LEAST_COSINE * np.sqrt(squared) * np.sqrt(np.float32(len(bits))))
        slope = 2 * squared / along if along > 0 else np.float32(0)
        slope = (slope.view(np.uint32) >> 16 << 16).view(np.float32)  # as it will be stored
        factors = np.array([squared + slope * to_centre, slope], np.float32).view(np.uint32) >> 16
        return np.concatenate([np.packbits(bits), factors.astype("<u2").view(np.uint8)])


def _order_keys(gaps: Floats) -> NDArray[np.uint32]:
    leading = gaps.view(np.uint32) // MAX_ORDERED * MAX_ORDERED
    return (leading + np.arange(len(gaps))).astype(np.uint32)
