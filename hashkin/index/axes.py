"""The projection that a fit's codes and centres share."""

import numpy as np

from hashkin.arrays import Floats
from hashkin.index.layout import round_up
from hashkin.progress import Progress

_VARIANCE_KEPT = 0.95
_FEWEST_BITS, _MOST_BITS = 128, 384
_WIDEST_COVARIANCE = 1024
_POWER_ROUNDS, _SPARE_AXES = 3, 64


def rotated_axes(centred: Floats, random: np.random.Generator, progress: Progress) -> Floats:
    """(bits, dimensions): the leading principal axes, mixed so that every bit tells as much.

    With more bits than dimensions, lengths are still kept.
    """
    total, basis = np.einsum("ij,ij->", centred, centred, dtype=np.float64), None
    if centred.shape[1] > _WIDEST_COVARIANCE:
        basis = _leading_subspace(centred, random, progress)
        centred = centred @ basis
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    variances, axes = variances[::-1], axes[:, ::-1]
    needed = int(variances.cumsum().searchsorted(_VARIANCE_KEPT * total)) + 1
    bits = min(max(round_up(needed, 32), _FEWEST_BITS), _MOST_BITS)
    axes = axes[:, :bits] if basis is None else basis @ axes[:, :bits]
    rotation = np.linalg.qr(random.standard_normal((bits, axes.shape[1]))).Q
    rotated: Floats = (rotation @ axes.T).astype(np.float32)
    return rotated


def _leading_subspace(centred: Floats, random: np.random.Generator, progress: Progress) -> Floats:
    basis = random.standard_normal((centred.shape[1], _MOST_BITS + _SPARE_AXES), np.float32)
    for turn in range(_POWER_ROUNDS):
        progress("finding principal axes", turn / _POWER_ROUNDS)
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    return basis
