"""Supervised Hashing with Kernels (Liu, Wang, Ji, Jiang and Chang, CVPR 2012)."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from hashkin.arrays import Floats
from hashkin.model import Affine, Model, Rbf
from hashkin.progress import Progress, within
from hashkin.recipes import KshSettings

from ..base import Method
from ..data import TrainingSet
from ..labels import MAX_PAIRED_ITEMS, checked_sample, pair_signs
from ..numerics import oriented, signs, top_eigenvector
from ..pca import principal_axes, sample_positions

_GRADIENT_STEPS = 30
_NEGLIGIBLE_VARIANCE = 1e-12


class Ksh(Method):
    """Bits on RBF features, whose inner products are fitted greedily to K times S."""

    name = "ksh"
    settings: KshSettings

    def learn(self, data: TrainingSet, progress: Progress) -> Model:
        rng, settings = self._rng(), self.settings
        sample = checked_sample(data, MAX_PAIRED_ITEMS, rng, self.name)
        progress("finding principal axes", 0)
        axes = principal_axes(data, settings.axes, rng)
        anchors = axes.of(data.vectors, sample_positions(len(data.vectors), settings.anchors, rng))
        kernel = Rbf(anchors, settings.gamma)
        features = kernel(axes.of(data.vectors, sample.labelled))
        centre = features.mean(axis=0)
        whitening = _whitening(features, settings.ridge)
        directions = _greedy_bits(
            (features - centre) @ whitening,
            pair_signs(sample.memberships),
            settings.total_bits,
            within(progress, 0.4, 1),
        )
        projection = Affine(whitening @ directions, centre=centre)
        return self._model(data, (*axes.steps, kernel), projection)


def _whitening(features: Floats, ridge: float) -> Floats:
    """Whitened, FᵀRF a = μ (FᵀF + ridge) a is a plain eigenproblem, and descent goes further."""
    covariance = np.cov(features, rowvar=False)
    variances, directions = np.linalg.eigh(covariance)
    floor = ridge * max(variances.mean(), _NEGLIGIBLE_VARIANCE)
    return np.asarray(oriented(directions) / np.sqrt(np.abs(variances) + floor), np.float32)


def _greedy_bits(features: Floats, similar: Floats, bits: int, progress: Progress) -> Floats:
    residue = bits * similar
    projected = features.T @ residue @ features
    directions = []
    for done in range(bits):
        progress("learning bits", done / bits)
        directions.append(_refined(top_eigenvector(projected), features, residue))
        bit = signs(features @ directions[-1])
        residue -= np.outer(bit, bit)
        projected -= np.outer(bit @ features, bit @ features)
    return np.column_stack(directions)


def _refined(start: Floats, features: Floats, residue: Floats) -> Floats:
    """Descend on -tᵀRt with t = tanh(Fa/2); keep the start if its own signs do better."""

    def loss(direction: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        soft = np.tanh(features @ direction.astype(np.float32) / 2)
        pull = residue @ soft / len(soft) ** 2
        return -float(soft @ pull), -((pull * (1 - soft**2)) @ features).astype(np.float64)

    def gain(direction: Floats) -> float:
        bit = signs(features @ direction)
        return float(bit @ residue @ bit)

    found = minimize(
        loss,
        start.astype(np.float64),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _GRADIENT_STEPS},
    )
    return max(start, found.x.astype(np.float32), key=gain)
