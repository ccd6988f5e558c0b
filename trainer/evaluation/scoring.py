"""Scores of the rankings that an index serves for a split's queries."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Bytes, Floats, Integers, Mode
from hashkin.index import Hits, Index, Search
from hashkin.progress import Progress, silent

from ..pipeline import Trained
from .split import Split
from .ties import TiedRanking

Ranker: TypeAlias = Callable[[Floats], list[Hits]]
"""From a few queries to a ranking of the whole database for each."""

_RESULTS_AT_ONCE = 2_000_000
_CODES_AT_ONCE = 8192
_WEIGHT_LEVELS = 31


@dataclass(frozen=True, eq=False)
class RankingScores:
    """Tie-aware means over the queries."""

    map: float
    precision_at_10: float
    precision_at_100: float
    precision_curve: list[float]
    """At `ties.RECALL_LEVELS`."""
    leaders: Integers
    """(queries, 10): the keys that head each ranking."""


def served_ranker(index: Index, mode: Mode) -> Ranker:
    """The full ranking in a mode."""
    return lambda queries: index.search(queries, Search(len(index), mode))


def weighted_ranker(trained: Trained) -> Ranker:
    """The full ranking by the codes alone, with each query's own weights for their bits."""
    model, codes, keys = trained.model, trained.encoding.codes, trained.data.keys
    if (ranking := model.ranking) is None:
        return served_ranker(trained.index, "hash")
    nothing = np.full(len(keys), -1), np.zeros(len(keys), np.float32)

    def rank(queries: Floats) -> list[Hits]:
        projections, weights, _ = model.weigh(queries, ranking)
        # Whole weights sum exactly, so equal codes tie.
        steps = np.maximum(weights.max(axis=1, keepdims=True), 1e-30) / _WEIGHT_LEVELS
        levels = np.rint(weights / steps)
        if_set = np.where(projections >= 0, -levels, levels)
        parts = np.array_split(codes, 1 + len(codes) // _CODES_AT_ONCE)
        distances = np.hstack([if_set @ np.unpackbits(p, 1, model.bits).T for p in parts])
        distances -= np.minimum(if_set, 0).sum(axis=1, keepdims=True)
        orders = distances.argsort(axis=1, kind="stable")
        pairs = zip(distances, orders, strict=True)
        return [Hits(keys[order], own[order], *nothing) for own, order in pairs]

    return rank


def score_rankings(
    split: Split, ranker: Ranker, map_at: int | None = None, progress: Progress = silent
) -> RankingScores:
    scores, curves, leaders = [], [], []
    for block in _query_blocks(split):
        progress("ranking", block.start / len(split.queries))
        for hits, relevant in zip(ranker(split.queries[block]), split.relevant(block), strict=True):
            ranking = TiedRanking.of(hits.distances, relevant[hits.keys])
            precisions = ranking.precision_at(10), ranking.precision_at(100)
            scores.append((ranking.average_precision(map_at), *precisions))
            curves.append(ranking.precision_curve())
            leaders.append(hits.keys[:10].copy())
    mean_ap, at_10, at_100 = np.mean(scores, axis=0).tolist()
    return RankingScores(
        mean_ap, at_10, at_100, np.mean(curves, axis=0).tolist(), np.array(leaders)
    )


def top_keys(split: Split, index: Index, mode: Mode, k: int) -> Integers:
    """(queries, k) answers to requests that leave every other option at its default."""
    return np.array([hits.keys for hits in index.search(split.queries, Search(k, mode))])


def precision_of(split: Split, answers: Integers) -> float:
    """The share of (queries, k) answers that is relevant."""
    relevant = [
        np.take_along_axis(split.relevant(block), answers[block], axis=1)
        for block in _query_blocks(split)
    ]
    return float(np.concatenate(relevant).mean())


def nearest_kin(split: Split, k: int = 10) -> list[Integers]:
    """For each query, the keys of its k truly nearest items among those that share a label."""
    index = Index.build(split.data.metric, split.data.keys, split.data.vectors)
    alike: defaultdict[bytes, list[int]] = defaultdict(list)
    for query, labels in enumerate(
        np.split(split.query_labels.indices, split.query_labels.indptr[1:-1])
    ):
        alike[labels.tobytes()].append(query)
    kin: dict[int, Integers] = {}
    for queries in alike.values():
        allowed = index.select(np.flatnonzero(split.relevant(slice(queries[0], queries[0] + 1))))
        found = index.search(split.queries[queries], Search(k, "exact"), allowed)
        kin.update(zip(queries, (hits.keys for hits in found), strict=True))
    return [kin[query] for query in range(len(split.queries))]


def kin_recall(kin: list[Integers], answers: Integers) -> float:
    """The mean share of each query's `nearest_kin` that its answers hold."""
    pairs = zip(kin, answers, strict=True)
    return float(np.mean([np.isin(own, found).sum() / max(len(own), 1) for own, found in pairs]))


def precision_within_radius(split: Split, trained: Trained, radius: int = 2) -> float:
    """Among the items whose whole code is that near to the query's; an empty ball scores 0."""
    words = np.ascontiguousarray(_as_words(trained.encoding.codes).T)
    query_words = _as_words(trained.model.encode(split.queries).codes)
    precisions = []
    for block in _query_blocks(split):
        for query, relevant in zip(query_words[block], split.relevant(block), strict=True):
            ball = np.bitwise_count(words ^ query[:, None]).sum(axis=0, dtype=np.uint16) <= radius
            precisions.append(relevant[ball].mean() if ball.any() else 0)
    return float(np.mean(precisions))


def _as_words(codes: Bytes) -> NDArray[np.uint64]:
    return np.pad(codes, ((0, 0), (0, -codes.shape[1] % 8))).view(np.uint64)


def _query_blocks(split: Split) -> Iterator[slice]:
    step = max(1, _RESULTS_AT_ONCE // len(split.data.keys))
    return (slice(start, start + step) for start in range(0, len(split.queries), step))
