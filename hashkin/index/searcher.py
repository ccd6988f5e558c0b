"""From a batch of queries and a plan to their answers, on as many cores as is worth it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers
from hashkin.index.bitmaps import words_for
from hashkin.index.coder import Coder
from hashkin.index.compiled import Compiled
from hashkin.index.contents import Contents
from hashkin.index.filter_bitmap import FilterBitmap
from hashkin.index.plan import Plan, Route
from hashkin.index.reference import Reference
from hashkin.index.types import Hits
from hashkin.kernel import NUMPY, kernel_name
from hashkin.kernel.parallel import in_parts

_INTEGER, _FLOAT = np.dtype(np.int64), np.dtype(np.float32)
_QUERIES_A_THREAD = {Route.EVERY_VECTOR: 4, Route.CASCADE: 16, Route.HAMMING: 4}


class Prepared(NamedTuple):
    """A plan for one filter bitmap. `excluded` holds, for each query, a matching ordinal."""

    plan: Plan
    fill: Callable[..., None]

    def nearest(self, queries: Floats, excluded: Integers | None = None) -> tuple[Integers, Floats]:
        shape = len(queries), self.plan.results
        keys, distances = np.empty(shape, _INTEGER), np.empty(shape, _FLOAT)
        if shape[0] == 1:
            self.fill(queries, excluded, keys, distances)
        else:
            self._fill_in_parts(queries, excluded, keys, distances)
        return keys, distances

    def hits(self, queries: Floats, excluded: Integers | None = None) -> list[Hits]:
        shape = len(queries), self.plan.results
        keys, distances = np.empty(shape, _INTEGER), np.empty(shape, _FLOAT)
        predicted, confidence = np.empty(shape, _INTEGER), np.empty(shape, _FLOAT)
        if shape[0] == 1:
            self.fill(queries, excluded, keys, distances, predicted, confidence)
            return [Hits(keys[0], distances[0], predicted[0], confidence[0])]
        self._fill_in_parts(queries, excluded, keys, distances, predicted, confidence)
        return list(map(Hits, keys, distances, predicted, confidence))

    def _fill_in_parts(
        self, queries: Floats, excluded: Integers | None, *columns: NDArray[Any]
    ) -> None:
        def fill(part: slice) -> None:
            own = None if excluded is None else excluded[part]
            self.fill(queries[part], own, *(column[part] for column in columns))

        least = _QUERIES_A_THREAD[self.plan.route]
        in_parts(fill, len(queries), least, max(len(queries), least))


class Searcher:
    def __init__(self, contents: Contents, coder: Coder) -> None:
        variant = kernel_name()
        self._kernel = (
            Reference(contents, coder) if variant == NUMPY else Compiled(variant, contents, coder)
        )
        self._words = words_for(contents.delta_start + len(contents.delta.segment))

    def prepare(self, plan: Plan, filter_bitmap: FilterBitmap) -> Prepared:
        if plan.route != Route.EVERY_VECTOR:
            filter_bitmap = FilterBitmap(
                filter_bitmap.as_bitmap(self._words), None, filter_bitmap.total
            )
        return Prepared(plan, self._kernel.prepare(plan, filter_bitmap))
