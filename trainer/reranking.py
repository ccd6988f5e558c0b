"""The category weights that query-adaptive re-ranking reads: BDCHR's Eqs. 16 and 17."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hashkin.model import Encoding, Model

from .data import TrainingSet

_ROWS_AT_ONCE = 8192
_MIN_NEIGHBOURS = 50


def with_category_weights(model: Model, data: TrainingSet, encoding: Encoding) -> Model:
    """Weigh each bit, for each category, by how nearly the category's items agree on it.

    An item counts under each of its given labels, or else under its top prediction.
    """
    given = data.labels_among(model.categories)
    ones = np.zeros((len(model.categories), model.bits))
    sizes = np.zeros((len(model.categories), 1))
    for start in range(0, len(encoding), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        members = _given_or_predicted(given[block], encoding[block])
        ones += members.T @ np.unpackbits(encoding.codes[block], axis=1, count=model.bits)
        sizes[:, 0] += members.sum(axis=0)
    weights = np.abs(2 * ones - sizes) / np.maximum(sizes, 1)
    # Weights drawn from many more items than a category has tend to the global mean.
    neighbours = max(_MIN_NEIGHBOURS, len(encoding) // (10 * len(model.categories)))
    return replace(model, category_weights=weights.astype(np.float32), rerank_neighbours=neighbours)


def _given_or_predicted(given: csr_array, encoding: Encoding) -> csr_array:
    unlabelled = np.flatnonzero(np.diff(given.indptr) == 0)
    places = (unlabelled, encoding.categories[unlabelled, 0].astype(np.int64))
    members: csr_array = given + csr_array(
        (np.ones(len(unlabelled), np.float32), places), given.shape
    )
    return members
