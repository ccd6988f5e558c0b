"""The items that the classifier learns from, and their split into folds."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hashkin.arrays import Flags, Floats, Integers

from ..data import TrainingSet
from ..labels import sample_by_class
from ..pca import Axes, sample_positions

Doubles: TypeAlias = NDArray[np.float64]

FOLDS = 5
_MAX_ITEMS = 40_000
_MAX_LABELLED = 20_000
_MAX_CATEGORIES = 2000
# Self-training holds a few (items, categories) matrices for each fold.
_MAX_SCORES = 4_000_000
_MAX_TEACHING_LABELS = 5000
# However many labels there are, this many other items show where labels are missing.
_MIN_UNLABELLED = 2000
_LABELS_FOR_ONE_EACH = 1.05


@dataclass(frozen=True, eq=False)
class Sample:
    """The l labelled items first, then unlabelled ones drawn at random."""

    features: Floats
    """(items, axes)."""
    memberships: csr_array
    """(l, categories)."""
    categories: tuple[str, ...]
    folds: Integers
    """(l,): each category is spread evenly over the folds."""
    stretch: Floats
    """(axes,): how much each feature has been scaled from the metric's own geometry."""

    @staticmethod
    def of(data: TrainingSet, axes: Axes, stretch: Floats, rng: np.random.Generator) -> "Sample":
        unlabelled = np.ones(len(data.keys), bool)
        unlabelled[data.labelled] = False
        data = _with_commonest_categories(data)
        data = data.keeping_labels(sample_by_class(data.memberships, _MAX_LABELLED, rng))
        room = min(_MAX_ITEMS, _MAX_SCORES // len(data.categories)) - len(data.labelled)
        others = np.flatnonzero(unlabelled)
        others = others[sample_positions(len(others), max(room, _MIN_UNLABELLED), rng)]
        features = axes.of(data.vectors, np.concatenate([data.labelled, others]))
        folds = _folds(data.memberships, rng)
        return Sample(features * stretch, data.memberships, data.categories, folds, stretch)

    @property
    def labelled(self) -> int:
        return len(self.folds)

    @property
    def suits_self_training(self) -> bool:
        """Whether there are items to guess at, and the teacher and its guesses are affordable."""
        items = len(self.features)
        affordable = items * len(self.categories) <= _MAX_SCORES
        return affordable and self.labelled < items and self.labelled <= _MAX_TEACHING_LABELS

    @property
    def exclusive(self) -> bool:
        """Whether nearly every item has one label, so that the categories are rivals."""
        return bool(self.memberships.nnz < _LABELS_FOR_ONE_EACH * self.labelled)

    @property
    def judged(self) -> Flags:
        """(l,): items with a label that another item has too, so that it can be predicted."""
        shared: Flags = self.memberships @ (self.memberships.sum(axis=0) > 1)
        return shared

    def targets(self) -> Floats:
        """(l, categories) of 0 and 1; rivals on one item share its 1."""
        targets: Floats = self.memberships.astype(np.float32).toarray()
        if self.exclusive:
            targets /= targets.sum(axis=1, keepdims=True)
        return targets


def _with_commonest_categories(data: TrainingSet) -> TrainingSet:
    if len(data.categories) <= _MAX_CATEGORIES:
        return data
    kept = np.zeros(len(data.categories), bool)
    kept[np.argsort(-data.memberships.sum(axis=0), kind="stable")[:_MAX_CATEGORIES]] = True
    memberships = csr_array(data.memberships.multiply(kept))
    memberships.eliminate_zeros()
    return data.with_labels(data.labelled, memberships)


def _folds(memberships: csr_array, rng: np.random.Generator) -> Integers:
    first_labels = memberships.indices[memberships.indptr[:-1]]
    order = np.lexsort((rng.random(len(first_labels)), first_labels))
    return np.argsort(order) % FOLDS
