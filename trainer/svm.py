"""One class-balanced SVM a bit, all on one kernel matrix, and the choice of their settings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from hashkin.arrays import Floats
from hashkin.model import Affine, Rbf
from hashkin.progress import Progress

_FOLDS = 4
_TRIAL_BITS = 16
_TRIAL_ITEMS = 1000


@dataclass(frozen=True)
class SvmChoice:
    cost: float
    gamma: float | None
    """None for the linear kernel."""

    def kernel(self, features: Floats) -> Floats:
        """(items, items) from (items, axes)."""
        return features @ features.T if self.gamma is None else Rbf(features, self.gamma)(features)


def fit_svms(kernel: Floats, targets: Floats, cost: float) -> Affine:
    """From kernel rows to a margin for each column of the (items, bits) targets of +1 and -1."""
    distinct, column_of = np.unique(targets, axis=1, return_inverse=True)
    weights, bias = np.zeros_like(distinct), distinct[0].copy()
    matrix = kernel.astype(np.float64)
    for column in np.flatnonzero(np.ptp(distinct, axis=0)):
        with config_context(assume_finite=True):
            svm = SVC(C=cost, kernel="precomputed", class_weight="balanced", random_state=0)
            svm.fit(matrix, distinct[:, column])
        weights[svm.support_, column], bias[column] = svm.dual_coef_[0], svm.intercept_[0]
    return Affine(weights[:, column_of.ravel()], bias[column_of.ravel()])


def best_choice(
    choices: Sequence[SvmChoice],
    features: Floats,
    targets: Floats,
    rng: np.random.Generator,
    progress: Progress,
) -> SvmChoice:
    """The one whose SVMs best predict held-out items' bits. Each bit is tried on one fold."""
    if len(choices) == 1:
        return choices[0]
    rows = rng.permutation(len(features))[:_TRIAL_ITEMS]
    features, targets = features[rows], targets[rows, :_TRIAL_BITS]
    scores = []
    for done, choice in enumerate(choices):
        progress("choosing SVM settings", done / len(choices))
        scores.append(_held_out_agreement(choice.kernel(features), targets, choice.cost))
    return choices[int(np.argmax(scores))]


def _held_out_agreement(kernel: Floats, targets: Floats, cost: float) -> int:
    agreement = 0
    for fold in range(min(_FOLDS, targets.shape[1])):
        held = np.arange(len(kernel)) % _FOLDS == fold
        bits = targets[:, fold::_FOLDS]
        svms = fit_svms(kernel[np.ix_(~held, ~held)], bits[~held], cost)
        agreement += int(np.sum((svms(kernel[np.ix_(held, ~held)]) >= 0) == (bits[held] > 0)))
    return agreement
