"""Rough k-means, for spreading a given number of centres over some features."""

import numpy as np
from scipy.sparse import csr_array

from hashkin.arrays import Floats, Integers
from hashkin.model import Rbf

_ROUNDS = 3
_ROWS_AT_ONCE = 2048


def cluster_centres(features: Floats, centres: Floats) -> Floats:
    """A few rounds of Lloyd's algorithm from these centres. One with no items stays put."""
    items = len(features)
    for _ in range(_ROUNDS):
        places = (nearest_centres(features, centres), np.arange(items))
        members = csr_array((np.ones(items, np.float32), places), (len(centres), items))
        sizes: Floats = members.sum(axis=1)[:, None]
        centres = np.where(sizes > 0, members @ features / np.maximum(sizes, 1), centres)
    return centres


def nearest_centres(features: Floats, centres: Floats) -> Integers:
    measure = Rbf(centres, 1).squared_distances
    blocks = np.array_split(features, 1 + len(features) // _ROWS_AT_ONCE)
    return np.concatenate([measure(block).argmin(axis=1) for block in blocks])
