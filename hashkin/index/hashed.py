"""Mode `hash`: codes alone, as in BDCHR's Eqs. 16 to 19."""

import numpy as np

from hashkin.arrays import Floats, Integers
from hashkin.index.plan import Plan

# Weights on this grid sum exactly in float64, in any order, so equal scores come out equal.
_GRID = 2.0**-32


def first_stage(plan: Plan, queries: Floats, count: int) -> tuple[Integers, Floats]:
    """Candidates by Hamming distance accumulated over all tables."""
    return plan.nearest("hash", plan.model.project(queries)[0], None, count)


def score(plan: Plan, queries: Floats, count: int) -> tuple[Integers, Floats]:
    """The candidates, by weights taken from the categories of the nearest among them."""
    model, scanner = plan.model, plan.scanner
    projections, _ = model.project(queries)
    slots, distances = plan.nearest("hash", projections, None, count)
    if model.category_weights is None or not model.rerank_neighbours:
        return slots, distances
    neighbours, _ = scanner.best(slots, distances, min(model.rerank_neighbours, slots.shape[1]))
    counts = scanner.count_categories(neighbours, len(model.category_weights))
    totals = counts.sum(axis=1, keepdims=True)
    sums = np.einsum("qc,cb->qb", counts.astype(np.float64), model.category_weights)
    weights = np.where(totals > 0, sums / np.maximum(totals, 1), 1)
    return slots, scanner.weigh(projections, np.rint(weights / _GRID) * _GRID, slots)
