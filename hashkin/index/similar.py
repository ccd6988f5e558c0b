"""Mode `similar`: candidates from the likeness bits, ranked by true distance."""

import numpy as np

from hashkin.arrays import Floats, Integers
from hashkin.index.plan import Plan


def first_stage(plan: Plan, queries: Floats, count: int) -> tuple[Integers, Floats]:
    """A bit counts for as much as the query lies away from its threshold."""
    projections, _ = plan.model.project(queries)
    return plan.nearest("similar", projections, np.abs(projections) * plan.coder.likeness, count)


def score(plan: Plan, queries: Floats, count: int) -> tuple[Integers, Floats]:
    slots, _ = first_stage(plan, queries, count)
    return slots, plan.scanner.measure(queries, slots)
