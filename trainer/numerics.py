"""Small pieces of linear algebra that several methods share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats


def signs(values: NDArray[Any]) -> Floats:
    """+1 or -1, with +1 for zero as in a model's bits."""
    return (values >= 0).astype(np.float32) * 2 - 1


def oriented(directions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Eigenvectors, as columns, with the sign that LAPACK leaves to chance settled."""
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=0)[None], axis=0)
    return np.where(largest < 0, -directions, directions)


def top_eigenvector(matrix: NDArray[Any]) -> Floats:
    """The unit eigenvector of a symmetric matrix's algebraically largest eigenvalue."""
    # SciPy could find it alone, but has its own BLAS, whose waiting threads starve NumPy's.
    _, vectors = np.linalg.eigh(matrix.astype(np.float64))
    return oriented(vectors[:, -1:])[:, 0].astype(np.float32)


def deflated(covariance: Floats, direction: Floats) -> Floats:
    """(I - wwᵀ) G (I - wwᵀ): the covariance G once the unit direction w is taken out."""
    half = covariance - np.outer(direction, direction @ covariance)
    remainder: Floats = half - np.outer(half @ direction, direction)
    return remainder
