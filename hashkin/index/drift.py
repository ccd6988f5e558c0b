"""Noticing that a collection's items are no longer those that its fit was made for."""

import numpy as np

from hashkin.arrays import Floats
from hashkin.index.fit import Baseline
from hashkin.index.index import Index
from hashkin.index.layout import factors_of

_UNUSUAL_SHARE = 0.05
_MOST_MOVED = 0.12


def baseline_of(index: Index) -> Baseline:
    slopes, group_shares = _survey(index)
    return Baseline(float(np.quantile(slopes, 1 - _UNUSUAL_SHARE)), group_shares)


def has_drifted(index: Index) -> bool:
    """Whether twice as many items lie unusually far from their centres, or whether the items have
    moved between the groups of partitions, which leaves some crowded and others empty."""
    assert index.fit is not None
    baseline, (slopes, group_shares) = index.fit.baseline, _survey(index)
    moved = np.abs(group_shares - baseline.group_shares).sum() / 2
    return bool((slopes > baseline.usual_slope).mean() > 2 * _UNUSUAL_SHARE or moved > _MOST_MOVED)


def _survey(index: Index) -> tuple[Floats, Floats]:
    assert index.fit is not None
    sample, starts = index.sampled_entries(), index.fit.group_starts
    groups = starts.searchsorted(sample.partitions, side="right") - 1
    shares = np.bincount(groups, minlength=len(starts) - 1) / max(1, len(sample))
    return factors_of(sample.records)[:, 1], shares.astype(np.float32)
