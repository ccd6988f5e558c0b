"""Small random models and collections, and a plain rendering of each mode to compare with."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from hashkin.index import Changes, Index, Vectors
from hashkin.index.partitions import cluster
from hashkin.model import Affine, Model, Partitions, Ranking, Table
from hashkin.model.steps import Chances

MODES = ("semantic", "hash", "similar", "exact")
CATEGORIES = 4
NO_KEYS = np.zeros(0, np.int64)


def clustered(count, dimensions=12, seed=0):
    centres = np.random.default_rng(99).normal(size=(20, dimensions))
    random = np.random.default_rng(seed)
    noise = random.normal(scale=0.5, size=(count, dimensions))
    return (centres[random.integers(20, size=count)] + noise).astype(np.float32)


def random_model(dimensions=12, tables=(13, 13, 24), metric="l2", **fields):
    """The last table is for likeness."""
    random, bits = np.random.default_rng(1), sum(tables)

    def normal(*shape):
        return random.normal(size=shape).astype(np.float32)

    roles = ["category"] * (len(tables) - 1) + ["likeness"]
    model = Model(
        method="random",
        metric=metric,
        dimensions=dimensions,
        features=(),
        projection=Affine(normal(dimensions, bits)),
        tables=tuple(map(Table, tables, roles)),
        categories=tuple("abcd"),
        classifier=(Affine(normal(dimensions, CATEGORIES + 1) / 3), Chances(CATEGORIES)),
        predictions_kept=2,
        category_weights=np.abs(normal(CATEGORIES, bits)),
        rerank_neighbours=15,
        ranking=Ranking(0.5, np.abs(normal(bits)), normal(CATEGORIES, bits)),
        candidates={"semantic": 40, "similar": 40, "hash": 40},
    )
    return replace(model, **fields)


def partitioned(model, vectors, count=24, probes=3):
    centres = cluster(model.encode(vectors).codes, count, seed=0)
    return replace(model, partitions=Partitions(centres, dict.fromkeys(MODES[:3], probes)))


@dataclass
class Items:
    keys: np.ndarray
    vectors: np.ndarray
    labels: np.ndarray

    @staticmethod
    def random(keys, dimensions=12, seed=0):
        labels = np.random.default_rng(seed).random((len(keys), CATEGORIES)) < 0.1
        return Items(np.asarray(keys, np.int64), clustered(len(keys), dimensions, seed), labels)

    def __getitem__(self, rows):
        return Items(self.keys[rows], self.vectors[rows], self.labels[rows])

    def after(self, written, removed=NO_KEYS):
        kept = self[~np.isin(self.keys, np.concatenate([written.keys, removed]))]
        pairs = zip(vars(kept).values(), vars(written).values(), strict=True)
        both = Items(*map(np.concatenate, pairs))
        return both[both.keys.argsort()]

    def coded(self, model):
        return (model.encode(self.vectors), csr_array(self.labels)) if model else (None, None)

    def index(self, model, metric="l2"):
        metric = model.metric if model else metric
        return Index.build(metric, self.keys, Vectors(self.vectors), model, *self.coded(model))

    def changes(self, model, removed=NO_KEYS):
        return Changes(self.keys, self.vectors, *self.coded(model), np.asarray(removed, np.int64))


def true_distances(vectors, query, metric):
    vectors, query = vectors.astype(np.float64), query.astype(np.float64)
    if metric == "l2":
        return np.linalg.norm(vectors - query, axis=1)
    return 1 - vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


def listed(hits):
    return [[column.tolist() for column in vars(one).values()] for one in hits]
