"""Exact search for many queries, a batch at a time, so that the vector file is never resident."""

import numpy as np

from hashkin.arrays import Floats, Integers, Metric
from hashkin.index.index import Index
from hashkin.index.terms import Search
from hashkin.index.vectors import Vectors
from hashkin.model import Normalise

# Of a squared length: far more than a float32 product's rounding.
_SLACK = 1e-3


def nearest_keys(index: Index, queries: Floats, count: int) -> Integers:
    """(queries, count): what mode `exact` returns."""
    keys, start = index.keys(), 0
    nearest = np.zeros((len(queries), 0), np.int64)
    distances = np.zeros((len(queries), 0), np.float32)
    for batch in index.vectors().batches():
        rows = np.arange(len(batch))
        if distances.shape[1] == count:
            rows = _within_reach(batch, queries, distances[:, -1], index.metric)
        part = Index.build(index.metric, keys[start + rows], Vectors(batch[rows]))
        start += len(batch)
        found = part.search(queries, Search(count, "exact"))
        nearest = np.hstack([nearest, [hits.keys for hits in found]])
        distances = np.hstack([distances, [hits.distances for hits in found]])
        best = distances.argsort(axis=1, kind="stable")[:, :count]
        nearest = np.take_along_axis(nearest, best, axis=1)
        distances = np.take_along_axis(distances, best, axis=1)
    return nearest


def _within_reach(vectors: Floats, queries: Floats, reach: Floats, metric: Metric) -> Integers:
    """The rows that may lie within some query's reach, by a product, which is fast but rough."""
    squared_reach = 2 * reach if metric == "cosine" else reach**2
    if metric == "cosine":
        vectors, queries = Normalise()(vectors), Normalise()(queries)
    centre = queries.mean(axis=0)
    vectors, queries = vectors - centre, queries - centre
    gaps = (-2 * queries) @ vectors.T
    gaps += (1 - _SLACK) * np.einsum("ij,ij->i", vectors, vectors)
    limits = squared_reach - (1 - _SLACK) * np.einsum("ij,ij->i", queries, queries)
    return np.flatnonzero(~(gaps > limits[:, None]).all(axis=0))
