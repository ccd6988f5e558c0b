"""Spreading probabilities over a nearest-neighbour graph (Zhou et al., NIPS 2003)."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from hashkin.arrays import Floats, Integers
from hashkin.progress import Progress

_NEIGHBOURS = 10
_AXES = 64
_FALL_OFF = 4
_ROWS_AT_ONCE = 256
_GROUP = 32
_UNSPREAD_SHARE = 0.05


def neighbour_graph(features: Floats, progress: Progress) -> csr_array:
    """(items, items) symmetric weights, normalised so that no eigenvalue exceeds 1."""
    points = np.ascontiguousarray(features[:, :_AXES])
    items, count = len(points), min(_NEIGHBOURS, len(points) - 1)
    norms = np.einsum("ij,ij->i", points, points)
    neighbours, distances = np.empty((items, count), np.int64), np.empty((items, count), np.float32)
    for start in range(0, items, _ROWS_AT_ONCE):
        progress("finding neighbours", start / items)
        block = slice(start, start + _ROWS_AT_ONCE)
        gaps = (-2 * points[block]) @ points.T
        gaps += norms
        np.fill_diagonal(gaps[:, block], np.inf)
        neighbours[block] = _least(gaps, count)
        distances[block] = np.take_along_axis(gaps, neighbours[block], axis=1)
    distances = np.maximum(distances + norms[:, None], 1e-12)
    weights = np.exp(-_FALL_OFF * distances / distances.max(axis=1, keepdims=True))
    starts = np.arange(items + 1) * count
    directed = csr_array((weights.ravel(), neighbours.ravel(), starts), shape=(items, items))
    both = directed + directed.T
    scale = diags_array(both.sum(axis=1) ** -0.5)
    return csr_array(scale @ both @ scale)


def _least(values: Floats, count: int) -> Integers:
    """The columns of each row's least values. They lie in the groups with the least minima."""
    rows, groups = len(values), values.shape[1] // _GROUP
    if groups <= count:
        return np.argpartition(values, count - 1, axis=1)[:, :count]
    minima = values[:, : groups * _GROUP].reshape(rows, _GROUP, groups).min(axis=1)
    chosen = np.argpartition(minima, count - 1, axis=1)[:, :count, None]
    members = (chosen + groups * np.arange(_GROUP)).reshape(rows, -1)
    ungrouped = np.tile(np.arange(groups * _GROUP, values.shape[1]), (rows, 1))
    columns = np.hstack([members, ungrouped])
    least = np.argpartition(np.take_along_axis(values, columns, axis=1), count - 1, axis=1)
    return np.take_along_axis(columns, least[:, :count], axis=1)


def spread(graph: csr_array, probabilities: Floats, reach: float) -> Floats:
    """Blend each row with its neighbours', and theirs; each hop counts `reach` times the last."""
    blended, degrees = probabilities, np.ones((len(probabilities), 1), np.float32)
    for _ in range(round(np.log(_UNSPREAD_SHARE) / np.log(reach)) if reach else 0):
        blended = reach * (graph @ blended) + (1 - reach) * probabilities
        degrees = reach * (graph @ degrees) + (1 - reach)
    return blended / degrees
