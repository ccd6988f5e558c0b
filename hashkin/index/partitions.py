"""Clustering codes, so that a query scans only the partitions nearest to it."""

import math

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Bytes, Integers
from hashkin.index.blocks import to_blocks
from hashkin.kernel import NUMPY, kernel_name, native
from hashkin.kernel.parallel import in_parts

# Below this, scanning every code costs no more than the rest of a search.
MIN_ITEMS = 100_000
_MAX_PARTITIONS = 65_535
_SAMPLE_A_CENTRE = 96
_ROUNDS = 10
_SHARE_WITHIN_RADIUS = 0.9
_CODES_A_THREAD = 2048
_FLOATS_AT_ONCE = 1 << 21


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


def nearest_centres(codes: Bytes, centres: Bytes, blocks: Bytes) -> NDArray[np.uint16]:
    """For each code, the first of its nearest centres. `blocks` is their layout for the scan."""
    if (variant := kernel_name()) == NUMPY:
        return _nearest_in_numpy(codes, centres)
    codes = np.ascontiguousarray(codes)
    count, width = codes.shape
    nearest = np.empty(count, np.uint16)

    def assign(part: slice) -> None:
        native.nearest_centres(variant, codes[part], width, blocks, len(centres), nearest[part])

    in_parts(assign, count, _CODES_A_THREAD, max(count, _CODES_A_THREAD))
    return nearest


def usual_radius(codes: Bytes, centres: Bytes) -> int:
    """How near to a centre most of these codes lie, and at least a sixteenth of their bits."""
    nearest = centres[nearest_centres(codes, centres, to_blocks(centres))]
    radius = np.quantile(hamming(codes, nearest), _SHARE_WITHIN_RADIUS)
    return math.ceil(max(radius, codes.shape[1] / 2))


def hamming(codes: Bytes, others: Bytes) -> Integers:
    distances: Integers = np.bitwise_count(codes ^ others).sum(axis=-1, dtype=np.int64)
    return distances


def _nearest_in_numpy(codes: Bytes, centres: Bytes) -> NDArray[np.uint16]:
    signs = np.unpackbits(centres, axis=1).T.astype(np.float32) * 2 - 1
    unset = (signs > 0).sum(axis=0, dtype=np.float32)
    nearest = np.empty(len(codes), np.uint16)
    step = max(1, _FLOATS_AT_ONCE // max(signs.shape))
    for start in range(0, len(codes), step):
        bits = np.unpackbits(codes[start : start + step], axis=1).astype(np.float32)
        nearest[start : start + step] = (unset - bits @ signs).argmin(axis=1)
    return nearest


def _majorities(sample: Bytes, centres: Bytes) -> Bytes:
    """The majority code of each centre that has members."""
    nearest = nearest_centres(sample, centres, to_blocks(centres))
    order = nearest.argsort(kind="stable")
    members = np.split(sample[order], np.flatnonzero(np.diff(nearest[order])) + 1)
    votes = [
        2 * np.unpackbits(own, axis=1).sum(axis=0, dtype=np.int32) > len(own) for own in members
    ]
    return np.packbits(votes, axis=1)
