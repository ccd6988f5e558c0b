"""A plan carried out in NumPy: the reference for the C kernel, and its fallback."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers, Metric
from hashkin.index import exact
from hashkin.index.coder import Coder
from hashkin.index.contents import Contents
from hashkin.index.plan import Aim, Plan
from hashkin.index.scanner import Scanner
from hashkin.index.scope import Scope
from hashkin.index.terms import Columns

# Weights on this grid sum exactly in float64, in any order, so equal scores come out equal.
_GRID = 2.0**-32


class Reference:
    def __init__(self, contents: Contents, metric: Metric, coder: Coder) -> None:
        self._scanner = Scanner(contents, metric, coder.centre_blocks)
        self._coder = coder

    def run(
        self, plan: Plan, scope: Scope, queries: NDArray[Any], excluded: Integers | None
    ) -> Columns:
        scanner = self._scanner
        if plan.aim == Aim.VECTORS:
            slots, distances = exact.rank(scanner, scope, queries, plan.results, excluded)
        else:
            slots, scores = self._scored(plan, scope, queries, excluded)
            slots, distances = scanner.best(slots, scores, plan.results)
        keys, predicted, confidence = scanner.describe(slots)
        return keys, distances, predicted, confidence

    def _scored(
        self, plan: Plan, scope: Scope, queries: NDArray[Any], excluded: Integers | None
    ) -> tuple[Integers, Floats]:
        scanner, model = self._scanner, self._coder.model
        assert model is not None
        weights = pulls = None
        if plan.aim == Aim.GIVEN_CODE:
            signs = np.unpackbits(queries, axis=1, count=model.bits) - np.float32(0.5)
        elif plan.aim == Aim.RANKING and model.ranking:
            signs, weights, pulls = model.aim(queries, model.ranking)
        else:
            signs, _ = model.project(queries)
            weights = np.abs(signs) * self._coder.likeness if plan.aim == Aim.LIKENESS else None
        slots, scores = scanner.nearest(signs, weights, scope, plan, excluded)
        if plan.neighbours and model.category_weights is not None:
            neighbours, _ = scanner.best(slots, scores, min(plan.neighbours, plan.candidates))
            scores = scanner.weigh(signs, self._mean(model.category_weights, neighbours), slots)
        if plan.rescored:
            slots, _ = scanner.best(slots, scores, plan.rescored)
            scores = scanner.measure(queries, slots)
        if plan.rescored and model.ranking and pulls is not None:
            scores = model.ranking.blend(scores, scanner.agreement(pulls, slots))
        return slots, scores

    def _mean(self, category_weights: Floats, neighbours: Integers) -> NDArray[np.float64]:
        """BDCHR's Eq. 18: each query's weights, from the categories of its nearest candidates."""
        counts = self._scanner.count_categories(neighbours, len(category_weights))
        totals = counts.sum(axis=1, keepdims=True)
        sums = np.einsum("qc,cb->qb", counts.astype(np.float64), category_weights)
        weights = np.where(totals > 0, sums / np.maximum(totals, 1), 1)
        rounded: NDArray[np.float64] = np.rint(weights / _GRID) * _GRID
        return rounded
