"""Locality Sensitive Hashing by random hyperplanes (Charikar, STOC 2002)."""

import numpy as np

from hashkin.model import Affine, Model
from hashkin.progress import Progress

from ..base import Method
from ..data import TrainingSet
from ..pca import Centred


class Lsh(Method):
    """The signs of a Gaussian projection about the collection's mean."""

    name = "lsh"
    role = "likeness"

    def learn(self, data: TrainingSet, progress: Progress) -> Model:
        rng = self._rng()
        progress("finding the mean", 0)
        centred = Centred.of(data, rng)
        shape = (data.vectors.dimensions, self.settings.total_bits)
        normals = rng.standard_normal(shape, np.float32) / centred.spread
        return self._model(data, centred.steps, Affine(normals, centre=centred.centre))
