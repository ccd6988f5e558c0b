"""Whether a vector resembles those that a model was trained on."""

from dataclasses import dataclass

import numpy as np

from hashkin.arrays import Floats
from hashkin.model.steps import Rbf, Step, run


@dataclass(frozen=True, eq=False)
class DriftDetector:
    """The collection as flat patches in the space of its principal axes."""

    steps: tuple[Step, ...]
    centres: Floats
    """(patches, axes)."""
    directions: Floats
    """(patches, axes, span): orthonormal within each patch."""
    limit: float
    """The outlier score that few of the collection's own items exceed."""

    def outlier_score(self, vectors: Floats) -> Floats:
        """The squared distance to the nearest patch, discounted far from the mean.

        Items are sparser there, so a gap means less.
        """
        features = np.clip(run(self.steps, vectors), -1e6, 1e6)
        gaps = Rbf(self.centres, 1).squared_distances(features)
        along = features @ self.directions - self.centres[:, None] @ self.directions
        gaps -= np.einsum("pns,pns->np", along, along)
        outlier_score: Floats = gaps.min(axis=1) / np.sqrt(np.square(features).sum(axis=1) + 0.1)
        return outlier_score
