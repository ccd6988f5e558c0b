"""From ridge scores to probabilities that mean what they say, fitted on held-out scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, logit

from hashkin.arrays import Floats
from hashkin.model import PartialSoftmax

from .sample import Doubles, Sample

# With no label that can be held out, a score of 1 against 0 gives odds of 55 to 1.
_USUAL_SCALE = 4.0
_LOG_SCALES = (-2.0, 5.0)
_MAX_SCORES = 2_000_000


@dataclass(frozen=True, eq=False)
class Calibration:
    """Log-odds are scores * scale + offsets."""

    scale: float
    offsets: Floats
    exclusive: int
    loss: float
    """The mean log loss on the held-out scores."""

    def __call__(self, scores: Floats) -> Floats:
        return PartialSoftmax(self.exclusive)(scores * self.scale + self.offsets)


def calibrate(held_out: Floats, sample: Sample) -> Calibration:
    """`held_out` is (l, categories): each item's scores from a fit that lacked its labels."""
    categories = held_out.shape[1]
    exclusive = categories if sample.exclusive else 0
    rows = np.flatnonzero(sample.judged)
    if not len(rows):
        return Calibration(_USUAL_SCALE, np.full(categories, -2, np.float32), exclusive, 0)
    rows = rows[:: 1 + len(rows) * categories // _MAX_SCORES]
    scores, targets = held_out[rows], sample.targets()[rows]
    if sample.exclusive:
        return _temperature(scores, targets)
    return _platt(scores, targets)


def _temperature(scores: Floats, targets: Floats) -> Calibration:
    items, categories = scores.shape
    # Laplace's rule: a few items, all predicted rightly, do not justify certainty.
    doubt = 1 / (items + 2)
    softened = (1 - doubt) * targets + doubt / categories

    def loss(log_scale: float) -> float:
        logs = log_softmax(scores * np.float32(np.exp(log_scale)), axis=1)
        return float(-np.vdot(softened, logs) / items)

    best = minimize_scalar(loss, bounds=_LOG_SCALES, options={"xatol": 0.02})
    offsets = np.zeros(categories, np.float32)
    return Calibration(float(np.exp(best.x)), offsets, categories, float(best.fun))


def _platt(scores: Floats, targets: Floats) -> Calibration:
    """One logistic curve for all categories, shifted by how common each is."""
    items = len(scores)
    priors = logit((targets.sum(axis=0) + 1) / (items + 2))
    softened = (targets * items + expit(priors)) / (items + 1)

    def loss_and_slope(parameters: Doubles) -> tuple[float, Doubles]:
        scale, prior_weight, shift = parameters
        odds = scale * scores + (prior_weight * priors + shift)
        errors = expit(odds) - softened
        loss = np.logaddexp(0, odds).sum() - np.vdot(softened, odds)
        slope = [np.vdot(errors, scores), errors.sum(axis=0) @ priors, errors.sum()]
        return loss / items, np.array(slope) / items

    bounds = [(0, np.exp(_LOG_SCALES[1])), (0, 2), (-30, 30)]
    best = minimize(loss_and_slope, [_USUAL_SCALE, 1, -1], jac=True, bounds=bounds, tol=1e-5)
    scale, prior_weight, shift = best.x
    offsets = (prior_weight * priors + shift).astype(np.float32)
    return Calibration(float(scale), offsets, 0, float(best.fun))
