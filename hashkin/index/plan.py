"""How many candidates a search takes, and how far it looks for them."""

import math
from dataclasses import dataclass

from hashkin.arrays import Floats, Integers, Mode
from hashkin.index.coder import Coder
from hashkin.index.scanner import Reach, Scanner
from hashkin.index.scope import FEW_MATCHES, Scope
from hashkin.index.terms import Search
from hashkin.model import Model

_UNCALIBRATED = {"semantic": 200, "similar": 1000, "hash": 100, "exact": 0}
# Default candidates for each result. BDCHR keeps 80% of its candidates.
_PER_RESULT = {"semantic": 2, "similar": 4, "hash": 1.25, "exact": 1}


def default_candidates(model: Model, mode: Mode, items: int) -> int:
    """The model's figure. For `similar` it rises by half each time the collection doubles."""
    count = (model.candidates or {}).get(mode, _UNCALIBRATED[mode])
    if mode == "hash" and model.category_weights is not None:
        return max(count, model.rerank_neighbours)
    if mode == "similar" and 0 < model.calibrated_items < items:
        return math.ceil(count * 1.5 ** round(math.log2(items / model.calibrated_items)))
    return count


def candidates_for(model: Model, search: Search, items: int) -> int:
    wanted = search.offset + search.k
    if search.candidates is not None:
        return max(search.candidates, wanted)
    # The offset is left out where it can be, so that pages of one size share their candidates.
    results = wanted if search.mode == "hash" else search.k
    by_results = math.ceil(results * _PER_RESULT[search.mode])
    return max(default_candidates(model, search.mode, items), by_results, wanted)


@dataclass(slots=True)
class Plan:
    """What the stages of one search share."""

    model: Model
    coder: Coder
    scanner: Scanner
    scope: Scope
    items: int
    """Live items, matching or not."""
    available: int
    """Items that each query can return."""
    exhaustive: bool
    excluded: Integers | None
    """One slot a query."""

    def nearest(
        self, mode: Mode, projections: Floats, weights: Floats | None, count: int
    ) -> tuple[Integers, Floats]:
        reach = self._reach(mode, min(count, self.available))
        return self.scanner.nearest(projections, weights, self.scope, reach, self.excluded)

    def _reach(self, mode: Mode, count: int) -> Reach:
        """Decided by live items alone, so that compaction changes no answer."""
        partitions, matching = self.model.partitions, self.scope.total
        if self.exhaustive or partitions is None or mode not in partitions.probes:
            return Reach(count)
        if matching <= FEW_MATCHES and 2 * matching < self.items:
            return Reach(count)
        # More candidates, or sparser ones, lie in more partitions, though not in proportion.
        usual = max(1, default_candidates(self.model, mode, self.model.calibrated_items))
        spread = max(1, count / usual) * self.items / matching
        probes = max(1, round(partitions.probes[mode] * math.sqrt(spread)))
        share = probes / len(partitions.centres)
        if share >= 1:
            return Reach(count)
        # A filter may match nothing near the query: go on to half of what is expected.
        return Reach(count, probes, max(2 * count, int(share * matching / 2)))
