"""What a method learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hashkin.arrays import Integers, Metric
from hashkin.index.vectors import Vectors


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """n vectors, of which l are labelled with C categories."""

    metric: Metric
    vectors: Vectors
    keys: Integers
    """(n,) ascending. An item keeps its key from one training to the next."""
    labelled: Integers
    """(l,) ascending positions of the labelled items."""
    memberships: csr_array
    """(l, C) booleans. Every row and every column has at least one."""
    categories: tuple[str, ...]

    @staticmethod
    def of(
        metric: Metric,
        vectors: Vectors,
        keys: Integers,
        positions: Integers,
        labels: Sequence[str],
    ) -> "TrainingSet":
        """From pairs: the item at `positions[i]` has the label `labels[i]`."""
        categories = tuple(sorted(set(labels)))
        column_of = {category: column for column, category in enumerate(categories)}
        columns = np.array([column_of[label] for label in labels], np.int64)
        labelled, rows = np.unique(positions, return_inverse=True)
        memberships = csr_array(
            (np.ones(len(rows), bool), (rows, columns)), shape=(len(labelled), len(categories))
        )
        return TrainingSet(metric, vectors, keys, labelled, memberships, categories)
