"""Measured points, and the rate that they give at a recall."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

TARGETS = (0.95, 0.99)
CALLS = ("single", "batch")


@dataclass(eq=False)
class Point:
    setting: dict[str, float]
    recall: float
    worst_tenth: float
    """The mean recall of the tenth of queries that fared worst."""
    rates: dict[str, float]
    """Queries a second, for those of CALLS that were timed."""


def frontier(points: Iterable[Point], call: str) -> list[Point]:
    """The points that no other beats in both recall and rate, by rising recall."""
    timed = [point for point in points if call in point.rates]
    kept = []
    for point in sorted(timed, key=lambda point: (point.recall, point.rates[call]), reverse=True):
        if not kept or point.rates[call] > kept[-1].rates[call]:
            kept.append(point)
    return kept[::-1]


def at_recall(points: Iterable[Point], call: str, target: float) -> tuple[float, Sequence[Point]]:
    """The rate at this recall, or 0 if it is not reached, and the points that it comes from.

    The logarithm of the rate is interpolated between the best pair on either side of the target.
    """
    best = frontier(points, call)
    below = [point for point in best if point.recall < target]
    above = best[len(below) :]
    choices = [(point.rates[call], (point,)) for point in above[:1]]
    for low, high in product(below, above):
        share = (target - low.recall) / (high.recall - low.recall)
        choices.append((low.rates[call] ** (1 - share) * high.rates[call] ** share, (low, high)))
    return max(choices, key=lambda choice: choice[0], default=(0, ()))


def nearest_either_side(points: Sequence[Point], target: float) -> list[Point]:
    rising = sorted(points, key=lambda point: point.recall)
    place = sum(point.recall < target for point in rising)
    return rising[max(0, place - 1) : place + 1]
