"""An index that matches the database at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from hashkin.index import Index, Selection
from hashkin.store.collections import Collection


class Prediction(NamedTuple):
    label: str | None
    confidence: float | None


NO_PREDICTION = Prediction(None, None)


@dataclass(frozen=True, eq=False)
class View:
    index: Index
    version: int | None
    """The model that the index holds codes of. It can trail the active one."""
    collection: Collection
    """The row as it stood."""
    filed_counter: int
    """How far the index file reaches; the rest is in the index's tail."""
    selections: dict[str, tuple[int, Selection]] = field(default_factory=dict)
    """Recent filters' results and the counter of each, shared by the views of one file."""

    def prediction(self, category: int, confidence: float) -> Prediction:
        if category < 0 or self.index.model is None:
            return NO_PREDICTION
        # Stored at half precision, so further digits would be noise.
        return Prediction(self.index.model.categories[category], round(confidence, 3))

    def predictions(self, keys: Sequence[int]) -> list[Prediction]:
        model = self.index.model
        if not keys or model is None or not model.predictions_kept:
            return [NO_PREDICTION] * len(keys)
        encoding = self.index.encoding_of(np.array(keys, np.int64))
        tops = encoding.categories[:, 0].tolist(), encoding.probabilities[:, 0].tolist()
        return list(map(self.prediction, *tops))


@dataclass(frozen=True)
class Snapshot:
    """A view, and an open transaction that sees the same moment."""

    connection: Connection
    view: View

    @property
    def collection(self) -> Collection:
        return self.view.collection
