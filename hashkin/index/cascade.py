"""The cascade in NumPy: the reference for csrc/cascade.c.

Partitions are scanned from the nearest on. Each item gets a range for its squared distance from
its signs, and stays on the shortlist while its lower bound is within the limit: the upper bound of
the last item sought. The 8-bit vectors then narrow the shortlist down.

The scan stops when `seen * (sharpness * beyond / radius)²` passes the plan's reach. `seen` counts
the matching items so far, `radius` is the squared distance that the results seem to lie within, and
`beyond` is how much more remote the next partition is than the first. So a query whose neighbours
are near and whose other partitions are far stops early, and one that lies far from everything that
matches goes on.

`sharpness` falls below 1 for a query that is unlike the items of its first partition, since its
neighbours then lie in many: if its distance from the centre, or from its neighbours, is not of
their spread; or if it lies nearer to the collection's mean than they do, as an average does.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hashkin.arrays import Bytes, Flags, Floats, Integers
from hashkin.index import layout
from hashkin.index.coder import Coder
from hashkin.index.contents import Contents
from hashkin.index.plan import Plan
from hashkin.index.quantiser import Point, Probe

_FIRST_LOOK = 8
_LOOK_GROWTH = 3
_SPARE = 4
# Where a plan gives a number of candidates, the results are taken to be the best of this many.
_CANDIDATES_A_RESULT = 4
# The first partition is the one that brings this many matches, and not a stray one's.
_FIRST_ITEMS = 50
# An estimate's standard deviation, over its slope and the query's distance from the centre:
# √(1 - a²) for the usual cosine a = 0.8 between a residual and its signs.
_ERROR_A_SLOPE = np.float32(0.6)
# What rounding each bit's weight to whole steps adds to that squared distance: 1 / 12 / 0.6².
_ROUNDING_VARIANCE = np.float32(0.25)
# Upper bounds lie this many deviations above. The best estimates are the lucky ones, so with fewer
# the limit would fall below the true distance.
_ABOVE = np.float32(2)
_LEAST_SHARPNESS = np.float32(0.25)
_MAX_ENTRY, _MAX_DISTANCE = 63, 65_535


class Shortlist(NamedTuple):
    """Ordinals, each with a range for its squared score."""

    ordinals: Integers
    lower: Floats
    upper: Floats

    def where(self, kept: Flags) -> "Shortlist":
        return Shortlist(self.ordinals[kept], self.lower[kept], self.upper[kept])

    def joined(self, other: "Shortlist") -> "Shortlist":
        lower, upper = np.append(self.lower, other.lower), np.append(self.upper, other.upper)
        return Shortlist(np.append(self.ordinals, other.ordinals), lower, upper)

    def limit(self, wanted: int) -> np.float32:
        """The upper bound that this many are within."""
        return _nth(self.upper, wanted)


def _nth(bounds: Floats, n: int) -> np.float32:
    return np.float32(np.partition(bounds, n - 1)[n - 1] if n <= len(bounds) else np.inf)


NOTHING = Shortlist(np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.float32))


class _Weights(NamedTuple):
    """A query's weighted Hamming distance, in whole steps."""

    signs: Flags
    levels: Floats
    step: np.float32

    @staticmethod
    def of(weights: Floats) -> "_Weights":
        fours = np.abs(weights).reshape(-1, 4)
        heaviest = ((fours[:, 0] + fours[:, 1]) + (fours[:, 2] + fours[:, 3])).max()
        units = np.float32(min(_MAX_ENTRY, _MAX_DISTANCE // len(fours)) - 2)
        if not 1e-30 < heaviest < np.inf:
            return _Weights(weights >= 0, np.zeros_like(weights), np.float32(0))
        levels = np.floor(np.abs(weights) * (units / heaviest) + np.float32(0.5))
        return _Weights(weights >= 0, levels, heaviest / units)

    def distances(self, codes: Bytes) -> Floats:
        differing = np.unpackbits(codes, axis=1, count=len(self.signs)) != self.signs
        distances: Floats = differing @ self.levels
        return distances


class Cascade:
    """For one plan and one filter bitmap."""

    def __init__(self, contents: Contents, coder: Coder, plan: Plan, matching: Integers) -> None:
        self._contents, self._coder, self._plan = contents, coder, plan
        self._matching = matching

    def shortlist(
        self,
        point: Point,
        bit_weights: Floats | None,
        has_excluded: bool,
        refine: Callable[[Integers], Shortlist],
    ) -> Shortlist:
        """The items that may be results, with the bounds that `refine` gave them."""
        plan = self._plan
        waiting = self._scan(point, bit_weights, has_excluded)
        most = plan.results + _SPARE
        if plan.candidates or len(waiting.ordinals) <= most + _SPARE:
            return refine(waiting.ordinals)
        likeliest = waiting.upper <= waiting.limit(most)
        refined = refine(waiting.ordinals[likeliest])
        rest = ~likeliest & (waiting.lower <= refined.limit(plan.results))
        return refined.joined(refine(waiting.ordinals[rest]))

    def _scan(self, point: Point, bit_weights: Floats | None, has_excluded: bool) -> Shortlist:
        plan, signs = self._plan, _Weights.of(point.rotated)
        categories = None if bit_weights is None else _Weights.of(bit_weights)
        sought = max(plan.candidates, plan.results) + has_excluded
        waiting, limit, first = NOTHING, np.float32(np.inf), None
        radius = limit
        seen, next_look = 0, 2 * plan.candidates or _FIRST_LOOK * plan.results
        for probe in self._coder.quantiser.reference.probes(point):
            if not len(ordinals := self._members[probe.partition]):
                continue
            if first is None or seen < _FIRST_ITEMS:
                first = probe
            elif _effort(point, seen, first, probe, radius) > np.float32(plan.reach):
                break
            found = self._estimated(ordinals, probe, signs, categories)
            waiting = waiting.joined(found.where(found.lower <= limit))
            if (seen := seen + len(ordinals)) >= next_look:
                waiting, limit, radius = self._settled(waiting, sought)
                next_look = _LOOK_GROWTH * seen
        return self._settled(waiting, sought)[0]

    def _settled(self, waiting: Shortlist, sought: int) -> tuple[Shortlist, np.float32, np.float32]:
        """What stays, the limit and the radius."""
        candidates = self._plan.candidates
        limit = _nth(waiting.lower if candidates else waiting.upper, sought)
        waiting = waiting.where(waiting.lower <= limit)
        if not candidates or limit == np.inf:
            return waiting, limit, limit
        return waiting, limit, waiting.limit(1 + candidates // _CANDIDATES_A_RESULT)

    def _estimated(
        self, ordinals: Integers, probe: Probe, signs: _Weights, categories: _Weights | None
    ) -> Shortlist:
        items = self._contents.entries(ordinals)
        offsets, slopes = layout.factors_of(items.records).T
        sums = signs.distances(items.records) * (2 * signs.step)
        total = signs.levels.sum() * signs.step

        def bound(shift: np.float32) -> Floats:
            bounds: Floats = np.fmax((offsets + probe.to_centre) + slopes * (sums + shift), 0)
            return bounds

        variance = _ROUNDING_VARIANCE * np.float32(len(signs.levels)) * signs.step * signs.step
        error = _ERROR_A_SLOPE * np.sqrt(variance + probe.to_centre)
        upper = bound(_ABOVE * error - total)
        if self._plan.candidates:
            # Candidates are ranked by their estimates, but all stay that rounding leaves at zero.
            error = _ERROR_A_SLOPE * np.sqrt(variance)
        lower = bound(-total - np.float32(self._plan.margin) * error)
        if categories is None:
            return Shortlist(ordinals, lower, upper)
        logs = categories.distances(items.encoding.codes) * categories.step
        penalties = (logs * np.float32(0.5) + 1) * logs + 1  # the start of exp's series
        return Shortlist(ordinals, lower * penalties, upper)

    @cached_property
    def _members(self) -> list[Integers]:
        """The matching ordinals of each partition."""
        partitions = self._contents.column("partitions", self._matching)
        sizes = np.bincount(partitions, minlength=self._coder.quantiser.partition_count)
        return np.split(self._matching[partitions.argsort(kind="stable")], sizes.cumsum()[:-1])


def _effort(point: Point, seen: int, first: Probe, coming: Probe, radius: np.float32) -> np.float32:
    with np.errstate(all="ignore"):  # any of the divisors may be zero
        typical = min(first.to_centre, first.spread) / max(radius, first.to_centre)
        outward = point.whole.squared_lengths[0] / (first.centre + first.to_centre)
        sharpness = np.fmax(typical * np.fmin(outward, np.float32(1)), _LEAST_SHARPNESS)
        beyond = max(coming.remoteness - first.remoteness, np.float32(0)) / radius * sharpness
        effort: np.float32 = np.float32(seen) * (beyond * beyond)
    return effort
