"""Setting a model's candidates and probes by measurement, with stored vectors as the queries."""

import bisect
from dataclasses import replace

import numpy as np

from hashkin.arrays import Floats, Integers, Mode
from hashkin.errors import ConflictError
from hashkin.index.index import Index
from hashkin.index.partitions import usual_radius
from hashkin.index.terms import Search
from hashkin.index.truth import nearest_keys
from hashkin.model import Model

_K = 10
_QUERIES = 500
# The aims are 0.95 and 0.99. The margins cover sampling error, and what partitions lose.
_RECALL = 0.975
_CANDIDATE_RECALL = 0.993
_MIN_CANDIDATES = 50
_CANDIDATE_LADDER = (500, 2_500, 10_000)
_SOUGHT_ITEMS = 3_000
_LOST_SHARE = 0.0005
_LARGEST_CROWD = 2_000


def calibrate(index: Index, seed: int) -> Model:
    """The index's model, with its candidates, and probes for every mode."""
    model = index.model
    if model is None:
        raise ConflictError("only an index with a model can be calibrated", code="no_model")
    random = np.random.default_rng(seed)
    keys = index.keys()
    positions = random.choice(len(index), min(len(index), _QUERIES), replace=False)
    queries = index.vectors().take(positions)
    count = _MIN_CANDIDATES
    if len(index) > count:
        count = max(count, _candidates_needed(index, queries, keys[positions]))
    candidates = {**(model.candidates or {}), "similar": count}
    for mode in ("semantic", "similar") if model.ranking else ("similar",):
        if mode in candidates:
            candidates[mode] = _past_crowds(index, mode, candidates[mode], random)
    model = replace(model, candidates=candidates, calibrated_items=len(index))
    if model.partitions is None or not len(index):
        return model
    # Without a ranking, mode `semantic` goes through mode `hash`.
    modes: list[Mode] = ["hash", "similar", "semantic"] if model.ranking else ["hash", "similar"]
    radius = usual_radius(model.encode(queries).codes, model.partitions.centres)
    partitions = replace(model.partitions, radius=radius)
    index = index.tuned(replace(model, partitions=partitions))
    probes = {str(mode): probes_needed(index, queries, mode) for mode in modes}
    return replace(model, partitions=replace(partitions, probes=probes))


def probes_needed(index: Index, queries: Floats, mode: Mode) -> int:
    """The fewest probes that find nearly all of a full scan's candidates. A tie counts as found."""
    model = index.model
    if model is None or model.partitions is None:
        return 1
    partitions, count = model.partitions, index.default_candidates()[mode]
    full_scan = index.first_stage(queries, mode, count, exhaustive=True)
    farthest = np.array([hits.distances[-1:] for hits in full_scan])
    del full_scan

    def suffice(probes: int) -> bool:
        trial = index.tuned(replace(model, partitions=replace(partitions, probes={mode: probes})))
        found = np.array([hits.distances for hits in trial.first_stage(queries, mode, count)])
        return bool((found <= farthest).mean() >= _CANDIDATE_RECALL)

    rungs = np.geomspace(1, len(partitions.centres), 64)
    ladder: list[int] = np.unique(rungs.round().astype(int)).tolist()
    return ladder[bisect.bisect_left(ladder, True, hi=len(ladder) - 1, key=suffice)]


def _candidates_needed(index: Index, queries: Floats, own_keys: Integers) -> int:
    """How deep in the first stage the true neighbours lie, leaving out the deepest few."""
    nearest = nearest_keys(index, queries, _K + 1)
    truths = [keys[keys != own][:_K] for keys, own in zip(nearest, own_keys, strict=True)]
    needed = int(_RECALL * _K * len(queries))
    for count in _CANDIDATE_LADDER:
        stage = index.first_stage(queries, "similar", count, exhaustive=True)
        pairs = zip(stage, truths, strict=True)
        depths = np.concatenate([np.flatnonzero(np.isin(h.keys, truth)) for h, truth in pairs])
        if len(depths) > needed:
            return int(np.sort(depths)[needed]) + 1
    return _CANDIDATE_LADDER[-1]


def _past_crowds(index: Index, mode: Mode, count: int, random: np.random.Generator) -> int:
    """Enough candidates for stored vectors to find themselves, even where many share a code.

    Otherwise a tight cluster's earliest items would fill the candidates, and hide the others.
    """
    positions = random.choice(len(index), min(len(index), _SOUGHT_ITEMS), replace=False)
    lost = index.vectors().take(positions)
    while count < min(len(index), _LARGEST_CROWD):
        found = index.search(lost, Search(1, mode, count, exhaustive=True))
        firsts = index.vectors_of(np.concatenate([hits.keys for hits in found]))
        lost = lost[(firsts != lost).any(axis=1)]
        if len(lost) <= _LOST_SHARE * len(positions):
            break
        count += count // 4
    return count
