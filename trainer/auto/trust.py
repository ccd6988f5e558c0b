"""Whether an item is of any labelled category, learned from where labels are and are not.

Items of a category that nobody labelled form a region with no labels in it. If labels are
equally dense in the rest, the density relative to that is the chance wanted (Elkan and Noto,
KDD 2008).
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hashkin.arrays import Flags, Floats

from .sample import Doubles, Sample
from .student import Student

# Labels are few and the signal is faint, so this fit is smoothed far more than the classifier.
_RIDGE = 30.0
_SURE_LOG_ODDS = 30.0
# In standard errors: labels that lie at random pass this about once in a thousand trainings.
_EVIDENCE = 3.0
_DENSE_SHARE = 1 / 3


def fit_trust(sample: Sample, student: Student) -> tuple[Floats, float]:
    """The (anchors,) coefficients and the bias of the log-odds."""
    has_label = np.arange(len(sample.features)) < sample.labelled
    targets = (has_label - has_label.mean()).astype(np.float32)[:, None]
    densities = student.left_out(targets, _RIDGE)[:, 0].astype(np.float64)
    if not _labels_cluster(densities, has_label):
        return np.zeros(student.design.shape[1], np.float32), _SURE_LOG_ODDS
    slope, bias = _curve(densities / densities.std(), has_label)
    return student.fit(targets, _RIDGE)[:, 0] * np.float32(slope / densities.std()), bias


def _labels_cluster(densities: Doubles, has_label: Flags) -> bool:
    """Whether a held-out labelled item lies among more labels than an unlabelled one does."""
    inside, outside = densities[has_label], densities[~has_label]
    if not len(outside):
        return False
    error = densities.std() * np.sqrt(1 / len(inside) + 1 / len(outside))
    return bool(inside.mean() - outside.mean() > _EVIDENCE * error)


def _curve(densities: Doubles, has_label: Flags) -> tuple[float, float]:
    """Fit P(labelled) = full rate * logistic(slope * density + bias)."""
    full_rate = has_label[densities >= np.quantile(densities, 1 - _DENSE_SHARE)].mean()

    def loss(parameters: Doubles) -> float:
        rates = np.clip(
            full_rate * expit(parameters[0] * densities + parameters[1]), 1e-9, 1 - 1e-9
        )
        return -float(np.log(np.where(has_label, rates, 1 - rates)).sum())

    slope, bias = minimize(loss, [1.0, 1.0], bounds=[(0, 10), (-10, 10)]).x
    return float(slope), float(bias)
