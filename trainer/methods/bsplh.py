"""Bootstrap Sequential Projection Learning for Hashing (Wu et al., IEEE TKDE 2013).

Equation numbers are those of the BDCHR paper, whose inner loop this is.
"""

import numpy as np

from hashkin.arrays import Floats
from hashkin.model import Affine, Model
from hashkin.progress import Progress, within
from hashkin.recipes import BsplhSettings

from ..base import Method
from ..data import TrainingSet
from ..labels import MAX_PAIRED_ITEMS, checked_sample, pair_signs
from ..numerics import deflated, signs, top_eigenvector
from ..pca import principal_axes

_SCALED_STEP = 10


class Bsplh(Method):
    """One table, each bit of which corrects the errors of all the bits before it."""

    name = "bsplh"
    settings: BsplhSettings

    def learn(self, data: TrainingSet, progress: Progress) -> Model:
        rng = self._rng()
        sample = checked_sample(data, MAX_PAIRED_ITEMS, rng, self.name)
        progress("finding principal axes", 0)
        axes = principal_axes(data, self.settings.axes, rng)
        directions = boosted_bits(
            axes.of(data.vectors, sample.labelled),
            pair_signs(sample.memberships),
            np.diag(axes.variances),
            self.settings.total_bits,
            self.settings,
            within(progress, 0.5, 1),
        )
        return self._model(data, axes.steps, Affine(directions))


def boosted_bits(
    features: Floats,
    table_weights: Floats,
    covariance: Floats,
    bits: int,
    settings: BsplhSettings,
    progress: Progress,
) -> Floats:
    """(axes, bits) directions for one table: lines 3 to 11 of Algorithm 1.

    `features` (l, axes) are the labelled items', centred on the collection's mean;
    `table_weights` (l, l) is S^t; `covariance` (axes, axes) is the whole collection's.
    """
    similar = np.sign(table_weights)
    wanted = np.where(similar > 0, settings.alpha, settings.beta).astype(np.float32)
    shortfall = np.zeros_like(wanted)  # alpha k - D for similar pairs, beta k - D for the rest
    weights = table_weights
    directions: list[Floats] = []
    for count in range(1, bits + 1):
        progress("learning bits", (count - 1) / bits)
        supervised = features.T @ (weights @ features) / len(features) ** 2
        directions.append(top_eigenvector(supervised + settings.penalty * covariance))
        covariance = deflated(covariance, directions[-1])
        bit = signs(features @ directions[-1])
        shortfall += wanted
        shortfall -= np.outer(bit, bit)
        errors = shortfall * similar
        np.maximum(errors, 0, out=errors)  # now 2k times the size of Eq. 13's correction
        if settings.update == "scaled":
            errors *= _SCALED_STEP / (2 * count)
            errors *= table_weights
        else:
            errors *= similar / (2 * count)
        errors += weights if settings.update == "accumulated" else table_weights
        weights = errors
    return np.column_stack(directions)
