"""From a batch of queries and a plan to their hits, on as many cores as is worth it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Integers, Metric
from hashkin.index.coder import Coder
from hashkin.index.compiled import Compiled
from hashkin.index.contents import Contents
from hashkin.index.plan import Plan
from hashkin.index.reference import Reference
from hashkin.index.scope import Scope
from hashkin.index.terms import Hits, Search
from hashkin.kernel import NUMPY, kernel_name
from hashkin.kernel.parallel import in_parts

_QUERIES_A_THREAD = 4
_QUERIES_AT_ONCE = 128
_CANDIDATES_AT_ONCE = 1 << 19


class Searcher:
    def __init__(self, contents: Contents, metric: Metric, coder: Coder) -> None:
        variant, parts = kernel_name(), (contents, metric, coder)
        self._run = (Reference(*parts) if variant == NUMPY else Compiled(variant, *parts)).run

    def answer(
        self, plan: Plan, scope: Scope, queries: NDArray[Any], excluded: Integers | None = None
    ) -> list[Hits]:
        """`excluded`, if given, holds a slot in scope for each query."""
        if not plan.results:
            integers, floats = np.zeros(0, np.int64), np.zeros(0, np.float32)
            return [Hits(integers, floats, integers, floats)] * len(queries)
        if len(queries) == 1:
            keys, distances, predicted, confidence = self._run(plan, scope, queries, excluded)
            return [Hits(keys[0], distances[0], predicted[0], confidence[0])]

        def answer_part(part: slice) -> list[Hits]:
            own = None if excluded is None else excluded[part]
            return list(map(Hits, *self._run(plan, scope, queries[part], own)))

        most = max(1, min(_QUERIES_AT_ONCE, _CANDIDATES_AT_ONCE // plan.candidates))
        parts = in_parts(answer_part, len(queries), _QUERIES_A_THREAD, most)
        return [hits for part in parts for hits in part]


def page_of(hits: Hits, search: Search) -> Hits:
    """The hits from the search's offset, up to its distance."""
    end = None
    if search.max_distance is not None:
        # Compared in float32, so that a distance copied from a reply includes its own item.
        with np.errstate(over="ignore"):
            end = hits.distances.searchsorted(np.float32(search.max_distance), side="right")
    page = slice(search.offset, end)
    return Hits(hits.keys[page], hits.distances[page], hits.predicted[page], hits.confidence[page])
