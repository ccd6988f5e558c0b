"""k-means centroids, fitted once for all the peers that can be given theirs."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rabitqlib

from benchmarks.neighbours.sets import VectorSet

SAMPLE_PER_LIST = 100


@dataclass
class Centroids:
    vectors: np.ndarray
    seconds_saved: float
    """What fitting took, if an earlier build did it. Every build is charged for its centroids."""


def centroids(data: VectorSet, lists: int, builds: Path, spherical: bool = False) -> Centroids:
    """Kept in the folder of the set's builds."""
    path = builds / f"centroids-{lists}{'-spherical' * spherical}.npz"
    if path.exists():
        with np.load(path) as file:
            return Centroids(file["vectors"], float(file["seconds"]))
    started = time.process_time()
    rows = np.random.default_rng(0).permutation(len(data.vectors))[: SAMPLE_PER_LIST * lists]
    means = rabitqlib.RaBitQKMeans(
        data.vectors.shape[1], lists, niter=10, spherical=spherical, num_threads=1
    )
    means.train(data.vectors[rows])
    np.savez(path, vectors=means.centroids, seconds=time.process_time() - started)
    return Centroids(means.centroids, 0)
