"""Kernel ridge regression on the labelled items alone, with closed-form cross-validation."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import inv, solve

from hashkin.arrays import Floats
from hashkin.model import Rbf

from ..labels import sample_by_class
from .sample import FOLDS, Sample

_TUNING_LABELS = 1500
# Features have a mean squared length of 1. Narrower kernels are tried while they help.
_GAMMAS = (0.5, 1, 2, 4, 8, 16, 64, 256)
_RIDGES = (0.03, 0.1, 0.3, 1, 3)
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Kernel:
    gamma: float = 1
    ridge: float = 0.1


def choose_kernel(sample: Sample, rng: np.random.Generator) -> Kernel:
    """The width and ridge with the least leave-one-out error."""
    rows = sample_by_class(sample.memberships, _TUNING_LABELS, rng)
    features, targets = sample.features[rows], sample.targets()[rows]
    best, least = Kernel(), np.inf
    for gamma in _GAMMAS if sample.judged.any() else ():
        values, vectors = np.linalg.eigh(Rbf(features, gamma)(features))
        turned = vectors.T @ targets
        errors = [_error(np.maximum(values, 0) + r, vectors, turned, targets) for r in _RIDGES]
        if min(errors) >= least:
            break
        best, least = Kernel(gamma, _RIDGES[int(np.argmin(errors))]), min(errors)
    return best


def teach(sample: Sample, kernel: Kernel) -> Floats:
    """(FOLDS + 1, items, categories) scores: without each fold's labels, then with all."""
    features = sample.features[: sample.labelled]
    similarities = Rbf(features, kernel.gamma)
    gram = similarities(features)
    gram[np.diag_indices_from(gram)] += kernel.ridge
    inverse = inv(gram, overwrite_a=True, check_finite=False)
    targets = sample.targets()
    mean = targets.mean(axis=0) if not sample.exclusive else 0
    whole = inverse @ (targets - mean)
    fits = []
    for fold in range(FOLDS):
        # Dropping rows from a ridge fit is a low-rank change to its inverse.
        held = np.flatnonzero(sample.folds == fold)
        fits.append(whole - inverse[:, held] @ solve(inverse[np.ix_(held, held)], whole[held]))
    coefficients = np.stack([*fits, whole])
    blocks = np.array_split(sample.features, 1 + len(sample.features) // _ROWS_AT_ONCE)
    scores: Floats = np.concatenate([similarities(rows) @ coefficients for rows in blocks], axis=1)
    return scores + mean


def _error(values: Floats, vectors: Floats, turned: Floats, targets: Floats) -> float:
    """Squared leave-one-out error at the best scale, as calibration will rescale the scores."""
    scaled = vectors / values
    scores = targets - (scaled @ turned) / np.einsum("ij,ij->i", scaled, vectors)[:, None]
    scores -= scores.mean(axis=0)
    fit = max(float(np.vdot(scores, targets)), 0)
    return -(fit**2) / max(float(np.vdot(scores, scores)), 1e-12)
