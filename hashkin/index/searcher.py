"""From a batch of queries to their hits: the part of a search that every mode shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from hashkin.arrays import Floats, Integers
from hashkin.errors import ConflictError
from hashkin.index import exact, hashed, semantic, similar
from hashkin.index.coder import Coder
from hashkin.index.parallel import in_parts
from hashkin.index.plan import Plan, candidates_for
from hashkin.index.scanner import Scanner
from hashkin.index.scope import Scope
from hashkin.index.terms import Hits, Search

Stage: TypeAlias = Callable[[Plan, Floats, int], tuple[Integers, Floats]]

WHOLE_SEARCH: dict[str, Stage] = {
    "semantic": semantic.score,
    "hash": hashed.score,
    "similar": similar.score,
}
FIRST_STAGE: dict[str, Stage] = {
    "semantic": semantic.first_stage,
    "hash": hashed.first_stage,
    "similar": similar.first_stage,
}

_QUERIES_A_THREAD = 4
_QUERIES_AT_ONCE = 64
_CANDIDATES_AT_ONCE = 1 << 19


@dataclass(slots=True)
class Searcher:
    """One search's options, ready for any number of queries."""

    coder: Coder
    scanner: Scanner
    scope: Scope
    items: int
    search: Search
    stages: dict[str, Stage]

    def answer(self, queries: Floats, excluded: Integers | None) -> list[Hits]:
        """`excluded`, if given, holds a slot in scope for each query."""
        model, search = self.coder.model, self.search
        if model is None and search.mode == "hash":
            raise ConflictError("mode 'hash' needs a model: train one first", code="no_model")
        if (mode := self.coder.serving(search.mode)) != search.mode:
            search = self.search = replace(search, mode=mode)
        count = search.offset + search.k
        if model is not None and search.mode != "exact":
            count = candidates_for(model, search, self.items)
        if len(queries) == 1:
            return self._answer_part(queries, excluded, count)

        def answer_part(part: slice) -> list[Hits]:
            own = None if excluded is None else excluded[part]
            return self._answer_part(queries[part], own, count)

        fitting = _CANDIDATES_AT_ONCE // max(1, min(count, self.scope.total))
        most = max(1, min(_QUERIES_AT_ONCE, fitting))
        parts = in_parts(answer_part, len(queries), _QUERIES_A_THREAD, most)
        return [hits for part in parts for hits in part]

    def _answer_part(self, queries: Floats, excluded: Integers | None, count: int) -> list[Hits]:
        slots, distances = self._rank(queries, excluded, count)
        keys, predicted, confidence = self.scanner.describe(slots)
        hits = []
        for query in range(len(queries)):
            page = query, slice(self.search.offset, self._end(distances, query))
            hits.append(Hits(keys[page], distances[page], predicted[page], confidence[page]))
        return hits

    def _rank(
        self, queries: Floats, excluded: Integers | None, count: int
    ) -> tuple[Integers, Floats]:
        model, search, scanner, scope = self.coder.model, self.search, self.scanner, self.scope
        available = scope.total - (excluded is not None)
        wanted = min(search.offset + search.k, available)
        if wanted <= search.offset:
            return np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0), np.float32)
        if model is None or search.mode == "exact":
            return exact.rank(scanner, scope, queries, wanted, excluded)
        plan = Plan(
            model, self.coder, scanner, scope, self.items, available, search.exhaustive, excluded
        )
        return scanner.best(*self.stages[search.mode](plan, queries, count), wanted)

    def _end(self, distances: Floats, query: int) -> int | None:
        limit = self.search.max_distance
        if limit is None:
            return None
        # Compared in float32, so that a distance copied from a reply includes its own item.
        with np.errstate(over="ignore"):
            return int(distances[query].searchsorted(np.float32(limit), side="right"))
