"""Iterative Quantization (Gong and Lazebnik, CVPR 2011)."""

import numpy as np

from hashkin.arrays import Floats
from hashkin.model import Affine, Model
from hashkin.progress import Progress, within
from hashkin.recipes import ItqSettings

from ..base import Method
from ..data import TrainingSet
from ..numerics import signs
from ..pca import principal_axes, sample_positions

ROTATION_SAMPLE = 10_000


class Itq(Method):
    """PCA, then the rotation that brings the items nearest to the corners of the binary cube."""

    name = "itq"
    role = "likeness"
    settings: ItqSettings

    def learn(self, data: TrainingSet, progress: Progress) -> Model:
        rng, bits = self._rng(), self.settings.total_bits
        self._require_a_dimension_a_bit(data)
        progress("finding principal axes", 0)
        axes = principal_axes(data, bits, rng)
        features = axes.of(data.vectors, sample_positions(len(data.vectors), ROTATION_SAMPLE, rng))
        rotation = itq_rotation(
            features, bits, self.settings.iterations, rng, within(progress, 0.5, 1)
        )
        return self._model(data, axes.steps, Affine(rotation))


def itq_rotation(
    features: Floats, bits: int, iterations: int, rng: np.random.Generator, progress: Progress
) -> Floats:
    """(axes, bits) R minimising |sgn(VR) - VR|, for centred (items, axes) features V.

    With fewer axes than bits R has orthonormal rows, so it still keeps every distance.
    """
    rotation = _nearest_orthonormal(rng.standard_normal((features.shape[1], bits), np.float32))
    for done in range(iterations):
        progress("rotating", done / iterations)
        rotation = _nearest_orthonormal(features.T @ signs(features @ rotation))
    return rotation


def _nearest_orthonormal(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    nearest: Floats = left @ right
    return nearest
