"""A set of vectors with held-out queries and their true neighbours, and recall against those."""

import argparse
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np

from benchmarks.reporting import add_docs_option

K = 10
QUERIES = 1000
NAMES = ("mnist", "words", "patches", "sift")
# Squared distances this close, relatively, are a tie: float32 cannot tell them apart.
TIE = 1e-6


@dataclass
class VectorSet:
    name: str
    metric: str
    """Either `l2` or `cosine`. Cosine sets have rows of unit length, so l2 ranks them too."""
    vectors: np.ndarray
    """(n, d) float32. An item's key is its row."""
    queries: np.ndarray
    """(QUERIES, d) float32."""
    truth: np.ndarray
    """(QUERIES, K) rows, the nearest first."""

    @classmethod
    def load(cls, cache: Path, name: str) -> "VectorSet":
        with np.load(path_of(cache, name)) as file:
            return cls(name, str(file["metric"]), file["vectors"], file["queries"], file["truth"])

    @cached_property
    def fingerprint(self) -> str:
        """Differs if the set was made from other sources, so that stale builds are not used."""
        return sha256(self.queries.tobytes() + self.truth.tobytes()).hexdigest()[:12]

    def recalls(self, found: np.ndarray) -> np.ndarray:
        """Recall@K of each of the first queries, from its keys. A tie with the K-th is right."""
        found = np.sort(np.asarray(found).astype(np.int64).reshape(-1, K), axis=1)
        queries, last = self.queries[: len(found)], self.truth[: len(found), -1:]
        valid = (found >= 0) & (found < len(self.vectors))
        valid[:, 1:] &= found[:, 1:] != found[:, :-1]
        distances = squared_distances(self.vectors, queries, np.where(valid, found, 0))
        limits = squared_distances(self.vectors, queries, last) * (1 + TIE)
        return (valid & (distances <= limits)).mean(axis=1)


def parser_for(description: str | None, program: str | None = None) -> argparse.ArgumentParser:
    """For a benchmark that uses these sets."""
    parser = argparse.ArgumentParser(program, description=description)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "hashkin-benchmarks")
    add_docs_option(parser)
    return parser


def path_of(cache: Path, name: str) -> Path:
    return cache / "sets" / f"{name}.npz"


def squared_distances(vectors: np.ndarray, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """In float64, from each query to its own rows."""
    differences = vectors[rows].astype(np.float64) - queries[:, None]
    return np.einsum("qrd,qrd->qr", differences, differences)


def true_neighbours(vectors: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """By brute force in float64. Equal distances go by row."""
    doubled = -2 * queries.astype(np.float64)
    nearest, step = [], 16_384
    for start in range(0, len(vectors), step):
        block = vectors[start : start + step].astype(np.float64)
        scores = doubled @ block.T + np.einsum("nd,nd->n", block, block)
        rows = np.argpartition(scores, min(2 * K, len(block)) - 1, axis=1)[:, : 2 * K]
        nearest.append(start + rows)
    truth = []
    # The expanded square above cancels digits, so the order comes from differences.
    for query, rows in zip(queries, np.sort(np.hstack(nearest), axis=1), strict=True):
        distances = squared_distances(vectors, query[None], rows[None])[0]
        truth.append(rows[np.argsort(distances, kind="stable")[:K]])
    return np.array(truth)
