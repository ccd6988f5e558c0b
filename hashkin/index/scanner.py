"""The inner loops of a search, in NumPy."""

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Bytes, Floats, Integers, Metric
from hashkin.index.bits import slots_in
from hashkin.index.blocks import from_blocks
from hashkin.index.contents import Contents
from hashkin.index.partitions import hamming
from hashkin.index.plan import Plan
from hashkin.index.scope import Scope
from hashkin.model import Normalise

# The scan sums a byte's eight weights in 8 bits, and a code's in 16.
MAX_WEIGHT = 31
MAX_DISTANCE = 65_535

_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float64)
_FLOATS_IN_CACHE = 1 << 16


class Scanner:
    """Works on slots, with one row of each argument and result for each query."""

    def __init__(self, contents: Contents, metric: Metric, centres: Bytes) -> None:
        self.contents = contents
        self.metric = metric
        self.centres = centres

    def nearest(
        self,
        projections: Floats,
        weights: Floats | None,
        scope: Scope,
        plan: Plan,
        excluded: Integers | None,
    ) -> tuple[Integers, Floats]:
        """The slots nearest by Hamming distance and then by key, in any order, with distances.

        Weights are first rounded to whole steps of 1/31 of the query's largest.
        """
        slots = np.empty((len(projections), plan.candidates), np.int64)
        distances = np.empty(slots.shape, np.float32)
        matching = slots_in(scope.bitmap)
        partitions = self.contents.column("partitions", matching)
        for query, projection in enumerate(projections):
            levels, step = _levels(None if weights is None else weights[query], len(projection))
            code = np.packbits(projection >= 0)
            tables = _byte_tables(code, levels)
            pool = matching[self._probed(code, tables, scope, plan)[partitions]]
            if excluded is not None:
                pool = pool[pool != excluded[query]]
            scores = _look_up(tables, self._codes(pool)).astype(np.float32)
            slots[query], nearest = self._best_of(pool, scores, plan.candidates)
            distances[query] = nearest * step
        return slots, distances

    def weigh(self, projections: Floats, weights: NDArray[np.float64], slots: Integers) -> Floats:
        """Weighted Hamming distances, with the weights as they are."""
        codes = np.packbits(projections >= 0, axis=1)
        scores = np.empty(slots.shape, np.float32)
        for query, code in enumerate(codes):
            scores[query] = _look_up(_byte_tables(code, weights[query]), self._codes(slots[query]))
        return scores

    def measure(self, queries: Floats, slots: Integers) -> Floats:
        """True distances. One-dimensional `slots` serve every query."""
        if slots.ndim > 1:
            pairs = zip(queries[:, None], slots, strict=True)
            return np.concatenate([self.measure(query, own) for query, own in pairs])
        squares = np.empty((len(queries), len(slots)), np.float32)
        queries = self._scaled(queries)
        step = max(1, _FLOATS_IN_CACHE // queries.shape[1])
        for start in range(0, len(slots), step):
            rows = self._scaled(self.contents.read_vectors(slots[start : start + step]))
            for own, query in zip(squares, queries, strict=True):
                gaps = rows - query
                own[start : start + step] = np.einsum("ij,ij->i", gaps, gaps)
        # On unit vectors 1 - cosine is half the squared distance, which keeps its precision near 0.
        return squares * np.float32(0.5) if self.metric == "cosine" else np.sqrt(squares)

    def agreement(self, pulls: Floats, slots: Integers) -> Floats:
        """Pulls summed over an item's given labels, or else over its predictions' roots."""
        agreement = np.empty(slots.shape, np.float32)
        for query, pull in enumerate(pulls):
            items = self.contents.entries(slots[query])
            counts, stored = items.labels.counts, items.encoding
            owners = np.repeat(np.arange(len(items)), counts)
            given = np.bincount(owners, pull[items.labels.categories], len(items))
            roots = np.sqrt(stored.probabilities.astype(np.float32))
            predicted = (pull[stored.categories] * roots).sum(axis=1)
            agreement[query] = np.where(counts > 0, given, predicted)
        return agreement

    def count_categories(self, slots: Integers, categories: int) -> Integers:
        """(queries, categories): an item counts under its given labels, else its top prediction."""
        counts = np.empty((len(slots), categories), np.int64)
        for query, own in enumerate(slots):
            items = self.contents.entries(own)
            predicted = items.encoding.categories[items.labels.counts == 0, :1].ravel()
            counted = np.concatenate([items.labels.categories, predicted])
            counts[query] = np.bincount(counted, minlength=categories)
        return counts

    def best(self, slots: Integers, scores: Floats, count: int) -> tuple[Integers, Floats]:
        """The first `count` in order of score and key. One-dimensional slots serve every query."""
        pairs = zip(np.broadcast_to(slots, scores.shape), scores, strict=True)
        kept = [self._best_of(own, own_scores, count) for own, own_scores in pairs]
        return np.stack([own for own, _ in kept]), np.stack([own for _, own in kept])

    def describe(self, slots: Integers) -> tuple[Integers, Integers, Floats]:
        """Keys, top predictions (-1 for none) and their probabilities."""
        keys = self.contents.column("keys", slots)
        categories = self.contents.column("categories", slots)
        if not categories.shape[-1]:
            return keys, np.full(slots.shape, -1), np.zeros(slots.shape, np.float32)
        confidence = self.contents.column("probabilities", slots)[..., 0]
        return keys, categories[..., 0].astype(np.int64), confidence.astype(np.float32)

    def _best_of(self, slots: Integers, scores: Floats, count: int) -> tuple[Integers, Floats]:
        if count < len(scores):
            close = ~(scores > np.partition(scores, count - 1)[count - 1])
            slots, scores = slots[close], scores[close]
        order = np.lexsort((self.contents.column("keys", slots), scores))[:count]
        return slots[order], scores[order]

    def _probed(
        self, code: Bytes, tables: NDArray[np.float64], scope: Scope, plan: Plan
    ) -> NDArray[np.bool_]:
        probed = np.ones(len(scope.sizes), bool)
        if plan.probes:
            centres = from_blocks(self.centres, np.arange(len(probed)), self.contents.code_bytes)
            plain, weighted = hamming(centres, code), _look_up(tables, centres)
            # An item with the query's code is stored there, whatever the weights make of it.
            weighted[plain.argmin()] = 0
            order = weighted.argsort(kind="stable")
            enough = int(scope.sizes[order].cumsum().searchsorted(plan.matches)) + 1
            probed[order[max(plan.probes_at(int(plain.min())), enough) :]] = False
        return probed

    def _codes(self, slots: Integers) -> Bytes:
        base, tail = self.contents.base.segment.blocks, self.contents.tail.segment.blocks
        start, width = self.contents.tail_start, self.contents.code_bytes
        codes = np.empty((len(slots), width), np.uint8)
        stored = slots < start
        codes[stored] = from_blocks(base, slots[stored], width)
        codes[~stored] = from_blocks(tail, slots[~stored] - start, width)
        return codes

    def _scaled(self, vectors: Floats) -> Floats:
        return Normalise()(vectors) if self.metric == "cosine" else vectors


def _levels(weights: Floats | None, bits: int) -> tuple[Floats, np.float32]:
    """Whole weights, and what one of them is worth."""
    if weights is None:
        return np.ones(bits, np.float32), np.float32(1)
    usable = np.where((weights > 0) & np.isfinite(weights), weights, np.float32(0))
    step = usable.max() / np.float32(min(MAX_WEIGHT, MAX_DISTANCE // bits))
    if step < np.finfo(np.float32).tiny:
        return np.zeros(bits, np.float32), np.float32(0)
    return np.floor(usable / step + np.float32(0.5)), step


def _byte_tables(code: Bytes, weights: NDArray[np.floating]) -> NDArray[np.float64]:
    """(bytes, 256): what each value of each byte adds to the distance from `code`."""
    padded = np.zeros(8 * len(code))
    padded[: len(weights)] = weights
    by_difference = np.einsum("pb,vb->pv", padded.reshape(-1, 8), _BITS_OF_BYTES)
    tables: NDArray[np.float64] = np.take_along_axis(
        by_difference, np.arange(256) ^ code[:, None], axis=1
    )
    return tables


def _look_up(tables: NDArray[np.float64], codes: Bytes) -> NDArray[np.float64]:
    sums = np.zeros(len(codes))
    for table, column in zip(tables, codes.T, strict=True):
        sums += table[column]
    return sums
