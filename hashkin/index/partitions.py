"""Clustering codes, so that a query scans only the partitions nearest to it."""

import math

import numpy as np

from hashkin.arrays import Bytes
from hashkin.index import kernels

# Below this, scanning every code costs no more than the rest of a search.
MIN_ITEMS = 100_000
_MAX_PARTITIONS = 65_535
_SAMPLE_A_CENTRE = 96
_ROUNDS = 10


def partition(codes: Bytes, seed: int) -> Bytes | None:
    """Centres for (n, bytes) codes, or None if there are too few to be worth it."""
    if len(codes) < MIN_ITEMS:
        return None
    return cluster(codes, min(round(2 * math.sqrt(len(codes))), _MAX_PARTITIONS), seed)


def cluster(codes: Bytes, count: int, seed: int) -> Bytes:
    """At most `count` distinct centres, by k-means with each bit set by majority."""
    random = np.random.default_rng(seed)
    sample = codes[random.choice(len(codes), min(len(codes), count * _SAMPLE_A_CENTRE), False)]
    centres = np.unique(sample[:count], axis=0)
    for _ in range(_ROUNDS):
        centres = np.unique(_majorities(sample, centres), axis=0)
    return centres


def _majorities(sample: Bytes, centres: Bytes) -> Bytes:
    """The majority code of each centre that has members."""
    nearest = kernels.nearest_centres(sample, centres)
    order = nearest.argsort(kind="stable")
    members = np.split(sample[order], np.flatnonzero(np.diff(nearest[order])) + 1)
    votes = [
        2 * np.unpackbits(own, axis=1).sum(axis=0, dtype=np.int32) > len(own) for own in members
    ]
    return np.packbits(votes, axis=1)
