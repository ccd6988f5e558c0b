"""Bootstrap Dual Complementary Hashing with semi-supervised Re-ranking (Tian et al.)."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hashkin.arrays import Floats
from hashkin.model import Affine, Encoding, Model, Vote
from hashkin.progress import Progress, within
from hashkin.recipes import BdchrSettings

from ..base import Method
from ..data import TrainingSet
from ..labels import MAX_PAIRED_ITEMS, checked_sample, pair_signs, sample_by_class
from ..numerics import signs
from ..pca import principal_axes
from ..reranking import with_category_weights
from .bsplh import boosted_bits

_MAX_VOTERS = 4000


class Bdchr(Method):
    """Boosted tables of boosted bits, ranked with weights that follow the query's category."""

    name = "bdchr"
    settings: BdchrSettings

    def learn(self, data: TrainingSet, progress: Progress) -> Model:
        rng = self._rng()
        sample = checked_sample(data, MAX_PAIRED_ITEMS * self.settings.tables, rng, self.name)
        progress("finding principal axes", 0)
        axes = principal_axes(data, self.settings.axes, rng)
        directions = boosted_tables(
            axes.of(data.vectors, sample.labelled),
            sample.memberships,
            np.diag(axes.variances),
            self.settings,
            rng,
            within(progress, 0.3, 1),
        )
        voters = checked_sample(data, _MAX_VOTERS, rng, self.name)
        return replace(
            self._model(data, axes.steps, Affine(directions)),
            categories=voters.categories,
            classifier=(_vote(axes.of(data.vectors, voters.labelled), voters.memberships),),
            predictions_kept=1,
        )

    def refine(self, model: Model, data: TrainingSet, encoding: Encoding) -> Model:
        return with_category_weights(model, data, encoding)


def boosted_tables(
    features: Floats,
    memberships: csr_array,
    covariance: Floats,
    settings: BdchrSettings,
    rng: np.random.Generator,
    progress: Progress,
) -> Floats:
    """(axes, tables * bits) directions: Algorithm 1, with the arguments of `boosted_bits`.

    Past `MAX_PAIRED_ITEMS` labelled items each table draws its own sample of them.
    """
    tables: list[Floats] = []
    for done in range(settings.tables):
        rows = sample_by_class(memberships, MAX_PAIRED_ITEMS, rng)
        sample, weights = features[rows], pair_signs(memberships[rows])
        for table in tables:
            weights += settings.c * wrongly_hashed(sample @ table, weights, settings.delta)
        part = within(progress, done / settings.tables, (done + 1) / settings.tables)
        tables.append(boosted_bits(sample, weights, covariance, settings.bits, settings, part))
    return np.hstack(tables)


def wrongly_hashed(projections: Floats, weights: Floats, delta: int | None) -> Floats:
    """Eq. 15, (l, l): +1 for a similar pair beyond delta bits, -1 for a dissimilar one within."""
    codes = signs(projections)
    bits = codes.shape[1]
    excess = (bits - codes @ codes.T) / 2 - (round(bits / 4) if delta is None else delta)
    errors: Floats = np.sign(weights) * (excess * weights > 0)
    return errors


def _vote(features: Floats, memberships: csr_array) -> Vote:
    """The nearest 1% of the labelled items, but no more than a category has on average."""
    voters, categories = memberships.shape
    neighbours = max(1, min(round(voters / 100), memberships.nnz // categories))
    return Vote(features, memberships.toarray(), neighbours)
