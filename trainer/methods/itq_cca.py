"""ITQ on canonical correlations with the labels (Gong and Lazebnik, CVPR 2011)."""

import numpy as np
from scipy.linalg import eigh, solve
from scipy.sparse import csr_array

from hashkin.arrays import Floats
from hashkin.model import Affine, Model
from hashkin.progress import Progress, within
from hashkin.recipes import ItqCcaSettings

from ..base import Method
from ..data import TrainingSet
from ..labels import checked_sample
from ..numerics import oriented
from ..pca import principal_axes, sample_positions
from .itq import ROTATION_SAMPLE, itq_rotation

_MAX_LABELLED = 20_000
_MAX_CATEGORIES = 2000


class ItqCca(Method):
    """The directions that best follow the labels, each scaled by how well it does, then ITQ."""

    name = "itq-cca"
    settings: ItqCcaSettings

    def learn(self, data: TrainingSet, progress: Progress) -> Model:
        rng, bits = self._rng(), self.settings.total_bits
        self._require_a_dimension_a_bit(data)
        sample = checked_sample(data, _MAX_LABELLED, rng, self.name)
        progress("finding principal axes", 0)
        axes = principal_axes(data, self.settings.axes, rng)
        labelled = axes.of(data.vectors, sample.labelled)
        directions = canonical_directions(labelled, sample.memberships, bits, self.settings.ridge)
        features = axes.of(data.vectors, sample_positions(len(data.vectors), ROTATION_SAMPLE, rng))
        rotation = itq_rotation(
            features @ directions, bits, self.settings.iterations, rng, within(progress, 0.6, 1)
        )
        return self._model(data, axes.steps, Affine(directions @ rotation))


def canonical_directions(
    features: Floats, memberships: csr_array, count: int, ridge: float
) -> Floats:
    """(axes, at most count) solutions w of Cxy Cyy⁻¹ Cyx w = r² Cxx w, each times its r."""
    commonest = np.argsort(-memberships.sum(axis=0), kind="stable")[:_MAX_CATEGORIES]
    labels = memberships[:, commonest].astype(np.float64)
    centred = features - features.mean(axis=0, dtype=np.float64)
    items, shares = len(features), labels.mean(axis=0)
    of_features = centred.T @ centred / items + ridge * np.eye(centred.shape[1])
    of_labels = (labels.T @ labels).toarray() / items - np.outer(shares, shares)
    between = labels.T @ centred / items
    explained = between.T @ solve(of_labels + ridge * np.eye(len(shares)), between, assume_a="pos")
    squares, directions = eigh(explained, of_features)
    kept = slice(-min(count, len(shares) - 1), None)
    scaled = oriented(directions[:, kept]) * np.sqrt(np.maximum(squares[kept], 0))
    return np.asarray(scaled, np.float32)
