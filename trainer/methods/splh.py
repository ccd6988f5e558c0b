"""Sequential Projection Learning for Hashing (Wang, Kumar and Chang, IEEE TPAMI 2012)."""

import numpy as np

from hashkin.arrays import Floats
from hashkin.model import Affine, Model
from hashkin.progress import Progress, within
from hashkin.recipes import SplhSettings

from ..base import Method
from ..data import TrainingSet
from ..labels import MAX_PAIRED_ITEMS, checked_sample, pair_signs
from ..numerics import deflated, top_eigenvector
from ..pca import principal_axes


class Splh(Method):
    """One table, each bit of which corrects the errors of the bit before it."""

    name = "splh"
    settings: SplhSettings

    def learn(self, data: TrainingSet, progress: Progress) -> Model:
        rng = self._rng()
        sample = checked_sample(data, MAX_PAIRED_ITEMS, rng, self.name)
        progress("finding principal axes", 0)
        axes = principal_axes(data, self.settings.axes, rng)
        directions = self._directions(
            axes.of(data.vectors, sample.labelled),
            pair_signs(sample.memberships),
            np.diag(axes.variances),
            within(progress, 0.4, 1),
        )
        return self._model(data, axes.steps, Affine(directions))

    def _directions(
        self, features: Floats, weights: Floats, covariance: Floats, progress: Progress
    ) -> Floats:
        bits = self.settings.total_bits
        return sequential_bits(features, weights, covariance, bits, self.settings, progress)


def sequential_bits(
    features: Floats,
    weights: Floats,
    covariance: Floats,
    bits: int,
    settings: SplhSettings,
    progress: Progress,
) -> Floats:
    """(axes, bits) directions from (l, axes) labelled features and their (l, l) pair weights S.

    Each is the top eigenvector w of the covariance + eta XᵀSX / l. With p = Xw, a pair whose
    p_i p_j has the wrong sign then gains that much weight, and w leaves the covariance.
    """
    similar = np.sign(weights)
    directions: list[Floats] = []
    for done in range(bits):
        progress("learning bits", done / bits)
        supervised = features.T @ (weights @ features) / len(features)
        directions.append(top_eigenvector(covariance + settings.eta * supervised))
        covariance = deflated(covariance, directions[-1])
        projections = features @ directions[-1]
        products = np.outer(projections, settings.step * projections)
        products *= products * similar < 0
        weights = weights - products
    return np.column_stack(directions)
