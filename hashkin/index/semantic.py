"""Mode `semantic`: category and likeness together."""

import numpy as np

from hashkin.arrays import Floats, Integers
from hashkin.index import hashed
from hashkin.index.plan import Plan, candidates_for
from hashkin.index.terms import Search


def first_stage(plan: Plan, queries: Floats, count: int) -> tuple[Integers, Floats]:
    """Candidates by weighted Hamming distance, or mode `hash`'s results without a ranking."""
    ranking = plan.model.ranking
    if ranking is None:
        pool = candidates_for(plan.model, Search(count, "hash"), plan.items)
        return plan.scanner.best(*hashed.score(plan, queries, pool), min(count, plan.available))
    weights, _ = plan.model.aim(queries, ranking)
    return plan.nearest("semantic", weights, np.abs(weights), count)


def score(plan: Plan, queries: Floats, count: int) -> tuple[Integers, Floats]:
    """The candidates, by true distance blended with agreement on the category."""
    ranking, scanner = plan.model.ranking, plan.scanner
    if ranking is None:
        slots, _ = first_stage(plan, queries, count)
        return slots, scanner.measure(queries, slots)
    weights, pulls = plan.model.aim(queries, ranking)
    slots, _ = plan.nearest("semantic", weights, np.abs(weights), count)
    return slots, ranking.blend(scanner.measure(queries, slots), scanner.agreement(pulls, slots))
