"""Measuring which reach and margin give which recall, with stored vectors as the queries.

A stored vector is an easier query than a new one, as it finds its own near-copies, such as the
other parts of its photograph. So those are hidden from it, and the next ten items are sought.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers
from hashkin.index.fit import Calibration
from hashkin.index.index import Index
from hashkin.index.plan import (
    CALIBRATED_K,
    DEFAULT_RECALL,
    ROUNDING_MARGIN,
    Plan,
    Route,
    usual_caution,
)
from hashkin.progress import Progress, within

_RECALLS = np.array([0.5, 0.8, 0.9, 0.95, 0.975, 0.99, 0.995, 0.999], np.float32)
_QUERIES = 1000
# A near-copy is less than half as far away as the last of this many nearest items.
_SURROUNDINGS = 128
_ALWAYS_HIDDEN = 2
# Queries share a filter bitmap as long as it hides no more than this share of the items.
_HIDDEN_SHARE = 0.03
# Of the neighbours that may be missed, the estimates may lose this share, and probing the rest.
_ESTIMATES_SHARE = 0.2
_WIDE_MARGIN = 4.0
_MARGINS = tuple(np.arange(0, _WIDE_MARGIN + 0.1, 0.5).tolist())
_LOG_REACHES = tuple(np.arange(0, 30, math.log(2)).tolist())
_CANDIDATES = tuple(CALIBRATED_K * 2**power for power in range(1, 14))

UNCALIBRATED = Calibration(
    _RECALLS[:1], np.array([1e4], np.float32), np.array([_WIDE_MARGIN], np.float32), 1000
)


def calibrate(index: Index, random: np.random.Generator, progress: Progress) -> Calibration:
    trial = _Trial(index, random, within(progress, 0, 0.6))
    allowed = 1 - _RECALLS.astype(np.float64)
    log_reaches = trial.settings(
        lambda log_reach: trial.plan(math.exp(log_reach), _WIDE_MARGIN),
        _LOG_REACHES,
        (1 - _ESTIMATES_SHARE) * allowed,
    )
    usual = math.exp(np.interp(DEFAULT_RECALL, _RECALLS, log_reaches))
    candidates = trial.settings(
        lambda count: trial.plan(usual, ROUNDING_MARGIN, int(count)),
        _CANDIDATES,
        np.array([1 - DEFAULT_RECALL]),
    )
    # The estimates' losses are counted on top of those of the usual reach.
    trial.forgive(trial.plan(usual, _WIDE_MARGIN))
    margins = trial.settings(
        lambda margin: trial.plan(usual, margin), _MARGINS, _ESTIMATES_SHARE * allowed
    )
    return Calibration(
        _RECALLS,
        np.exp(log_reaches).astype(np.float32),
        margins.astype(np.float32),
        math.ceil(candidates[0]),
    )


class _Part(NamedTuple):
    """Queries that share a filter bitmap."""

    rows: Integers
    hidden: Integers


class _Trial:
    def __init__(self, index: Index, random: np.random.Generator, progress: Progress) -> None:
        self._index = index
        self._progress = progress
        keys = index.keys()
        drawn = random.choice(keys, min(len(keys), _QUERIES), replace=False)
        self._queries = index.vectors_of(drawn)
        self._wanted = min(CALIBRATED_K, len(keys) // 2)
        self._parts = self._parts_hiding_copies()
        self._forgiven = np.zeros(len(drawn), np.int64)
        self._farthest = np.zeros((len(drawn), 1), np.float32)
        everything = self.plan(math.inf, _WIDE_MARGIN)
        for part in self._parts:
            progress("calibrating", part.rows[0] / len(drawn))
            self._farthest[part.rows] = self._distances(everything, part)[:, -1:]

    def plan(self, reach: float, margin: float, candidates: int = 0) -> Plan:
        caution = usual_caution(self._index.dimensions)
        return Plan(Route.CASCADE, self._wanted, candidates, 0, 0, False, reach, margin, caution)

    def forgive(self, plan: Plan) -> None:
        """From now on, count only what is missed beyond what this plan misses."""
        self._forgiven = self._missed(plan, np.ones(len(self._queries), np.int64))

    def settings(
        self,
        plan_at: Callable[[float], Plan],
        ladder: Sequence[float],
        allowed: NDArray[np.float64],
    ) -> NDArray[np.float64]:
        """For each share that may be missed, a setting between the ladder's rungs."""
        sought, losses = len(self._queries) * self._wanted, []
        missed = np.ones(len(self._queries), np.int64)
        for rung in ladder:
            missed = self._missed(plan_at(rung), missed)
            # Missing none only shows that less than about one would be missed.
            losses.append(max(missed.sum(), 0.5) / sought)
            if losses[-1] <= allowed.min() or not missed.any():
                break
        rising = np.log(np.maximum.accumulate(losses[::-1]))
        settings: NDArray[np.float64] = np.interp(
            np.log(allowed), rising, ladder[len(losses) - 1 :: -1]
        )
        return settings

    def _missed(self, plan: Plan, earlier: Integers) -> Integers:
        """By query. A tie counts as found, and a query that missed none before is not tried."""
        missed = np.zeros_like(earlier)
        for rows, hidden in self._parts:
            self._progress("calibrating", 1)
            if len(rows := rows[earlier[rows] > 0]):
                distances = self._distances(plan, _Part(rows, hidden))
                missed[rows] = (distances > self._farthest[rows]).sum(axis=1)
        beyond: Integers = np.maximum(missed - self._forgiven, 0)
        return beyond

    def _distances(self, plan: Plan, part: _Part) -> Floats:
        return self._index.prepare(plan, part.hidden).nearest(self._queries[part.rows])[1]

    def _parts_hiding_copies(self) -> list[_Part]:
        index = self._index
        rough = self.plan(100, 0)._replace(results=min(_SURROUNDINGS, len(index) // 4))
        keys, distances = index.prepare(rough, np.zeros(0, np.int64)).nearest(self._queries)
        # A cosine distance is a square.
        is_copy = distances < distances[:, -1:] * (0.25 if index.metric == "cosine" else 0.5)
        is_copy[:, :_ALWAYS_HIDDEN] = True
        # Short parts also let the progress be reported, and so the lease be renewed.
        costs = np.maximum(is_copy.sum(axis=1) / (_HIDDEN_SHARE * len(index)), 1 / 50)
        ends = np.flatnonzero(np.diff(costs.cumsum().astype(np.int64))) + 1
        return [
            _Part(rows, np.unique(keys[rows][is_copy[rows]]))
            for rows in np.split(np.arange(len(keys)), ends)
        ]
