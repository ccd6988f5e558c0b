"""What every hashing method has in common."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from hashkin.arrays import Bytes, Metric
from hashkin.errors import InvalidInputError, TrainingError
from hashkin.model import Affine, Encoding, Model, Step, Table
from hashkin.progress import Progress, silent
from hashkin.recipes import Settings, checked_settings

from .data import TrainingSet, checked_matrix
from .outliers import without_outliers


class Method(ABC):
    """A way to learn `tables` hash tables of `bits` bits each.

    `params` are the method's own settings, which `hashkin.recipes` lists with their defaults.
    `metric` is the one that `fit` assumes; `learn` takes it from its data.
    """

    name: ClassVar[str]
    role: ClassVar[Literal["category", "likeness"]] = "category"
    settings: Settings

    def __init__(
        self,
        *,
        bits: int | None = None,
        tables: int | None = None,
        seed: int = 0,
        metric: Metric = "l2",
        **params: Any,
    ) -> None:
        self.settings = checked_settings(self.name, tables, bits, seed, params)
        self.metric = metric
        self.model_: Model | None = None

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings)
        return f"{type(self).__name__}({settings}, metric={self.metric!r})"

    @property
    def seed(self) -> int:
        return self.settings.seed

    @abstractmethod
    def learn(self, data: TrainingSet, progress: Progress) -> Model:
        """Fit a model, streaming or sampling the vectors. It leaves this object unchanged."""

    def refine(self, model: Model, data: TrainingSet, encoding: Encoding) -> Model:
        """Add what can be known only from every item's code. The codes must stay the same."""
        return model

    def fit(self, vectors: ArrayLike, labels: Any = None) -> Self:
        """Learn from (n, d) vectors.

        `labels` holds a label or a list of them for each item, with -1 for an unlabelled one;
        or it is an (n, categories) NumPy matrix of 0 and 1.
        """
        data = TrainingSet.from_arrays(vectors, labels, self.metric)
        self.model_ = self.learn(without_outliers(data), silent)
        return self

    def encode(self, vectors: ArrayLike) -> Bytes:
        """(n, bytes) codes of (n, d) vectors, table after table, in numpy.packbits order."""
        if self.model_ is None:
            raise InvalidInputError(f"this {type(self).__name__} is not fitted: call fit first")
        matrix = checked_matrix(vectors, self.model_.metric)
        if matrix.shape[1] != self.model_.dimensions:
            raise InvalidInputError(
                f"the vectors have {matrix.shape[1]} numbers; "
                f"the model was fitted to {self.model_.dimensions}",
                code="wrong_dimensions",
            )
        return self.model_.encode(matrix).codes

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def _model(self, data: TrainingSet, features: tuple[Step, ...], projection: Affine) -> Model:
        tables = (Table(self.settings.bits, self.role),) * self.settings.tables
        return Model(self.name, data.metric, data.vectors.dimensions, features, projection, tables)

    def _require_a_dimension_a_bit(self, data: TrainingSet) -> None:
        if self.settings.total_bits > data.vectors.dimensions:
            raise TrainingError(
                f"{self.name} gives at most one bit a dimension, {data.vectors.dimensions} here, "
                f"and {self.settings.total_bits} were asked for: ask for fewer, or use lsh"
            )
