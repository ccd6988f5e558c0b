"""k-means in two levels, so that its cost grows little faster than the number of centres."""

import math

import numpy as np

from hashkin.arrays import Floats, Integers
from hashkin.progress import Progress

_POINTS_A_GROUP = 150
_ROUNDS = 6
_JOINT_ROUNDS = 6
_GROUPS_SEARCHED = 5
_ROWS_AT_ONCE = 4096


def cluster(
    points: Floats, count: int, random: np.random.Generator, progress: Progress
) -> tuple[list[Floats], Floats]:
    """About `count` centres for shuffled points, in groups of centres that lie together; and the
    mean squared distance of each centre's points."""
    group_count = math.ceil(2 * math.sqrt(count))
    groups = _lloyd(points[: _POINTS_A_GROUP * group_count], group_count)
    parts: list[Floats] = []
    for members in _members(nearest(points, groups), len(groups)):
        progress("clustering", 0.4 * len(parts) / len(groups))
        share = count * len(members) / len(points)
        if wanted := int(share + random.random()):
            parts.append(_lloyd(points[members], wanted))
    # Each group has been clustered alone. Now points may move to the centres of nearby groups.
    for turn in range(_JOINT_ROUNDS):
        progress("clustering", 0.4 + 0.6 * turn / _JOINT_ROUNDS)
        owners = _nearest_among(points, parts)
        centres = _means(points, owners)
        groups = np.stack([part.mean(axis=0) for part in parts])
        grouped = [own for own in _members(nearest(centres, groups), len(groups)) if len(own)]
        parts = [centres[own] for own in grouped]
    return parts, _spreads(points, owners, centres)[np.concatenate(grouped)]


def nearest(points: Floats, centres: Floats) -> Integers:
    starts = range(0, len(points), _ROWS_AT_ONCE)
    blocks = (points[start : start + _ROWS_AT_ONCE] for start in starts)
    return np.concatenate([_nearness(block, centres).argmax(axis=1) for block in blocks])


def _nearness(points: Floats, centres: Floats) -> Floats:
    """(points, centres): minus half the squared distance, plus a constant for each point."""
    nearness: Floats = points @ centres.T
    nearness -= np.einsum("ij,ij->i", centres, centres) / 2
    return nearness


def _lloyd(points: Floats, count: int) -> Floats:
    centres = points[:count]
    for _ in range(_ROUNDS):
        centres = _means(points, nearest(points, centres))
    return centres


def _members(owners: Integers, count: int) -> list[Integers]:
    order = owners.astype(np.uint32).argsort(kind="stable")
    return np.split(order, np.bincount(owners, minlength=count).cumsum()[:-1])


def _means(points: Floats, owners: Integers) -> Floats:
    """Of the centres that own any points."""
    from scipy.sparse import csc_array  # slow to import, and most processes never fit

    sizes = np.bincount(owners)
    ones, columns = np.ones(len(points), np.float32), np.arange(len(points) + 1)
    sums = csc_array((ones, owners, columns), (len(sizes), len(points))) @ points
    return np.asarray(sums[sizes > 0] / sizes[sizes > 0, None], np.float32)


def _spreads(points: Floats, owners: Integers, centres: Floats) -> Floats:
    """Each is drawn a little towards the mean of all, which matters where a centre has few."""
    sizes = np.bincount(owners)
    squares = np.bincount(owners, np.einsum("ij,ij->i", points, points))[sizes > 0]
    sizes = sizes[sizes > 0]
    scatter = np.maximum(squares - sizes * np.einsum("ij,ij->i", centres, centres), 0)
    spreads: Floats = ((scatter + scatter.sum() / len(points)) / sizes).astype(np.float32)
    return spreads


def _nearest_among(points: Floats, parts: list[Floats]) -> Integers:
    """Each point's nearest centre within its nearest few groups."""
    groups = np.stack([part.mean(axis=0) for part in parts])
    searched = min(_GROUPS_SEARCHED, len(groups))
    chosen = np.empty((len(points), searched), np.int64)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        nearness = _nearness(points[start : start + _ROWS_AT_ONCE], groups)
        for rank in range(searched):
            chosen[start : start + _ROWS_AT_ONCE, rank] = best = nearness.argmax(axis=1)
            nearness[np.arange(len(best)), best] = -np.inf
    owners, scores = np.zeros(len(points), np.int64), np.full(len(points), -np.inf, np.float32)
    first = 0
    for centres, places in zip(parts, _members(chosen.ravel(), len(parts)), strict=True):
        for start in range(0, len(places), _ROWS_AT_ONCE):
            rows = places[start : start + _ROWS_AT_ONCE] // searched
            nearness = _nearness(points[rows], centres)
            best = nearness.argmax(axis=1)
            own = nearness[np.arange(len(rows)), best]
            better = own > scores[rows]
            owners[rows[better]], scores[rows[better]] = first + best[better], own[better]
        first += len(centres)
    return owners
