"""hashkin's index, written to its files and mapped from them as a server has it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.neighbours.entrant import Entrant, Find
from benchmarks.neighbours.sets import K
from hashkin.index import Index, IndexFolder, Search, Stamp, Vectors
from hashkin.index.fitting import fitted


def unfitted(vectors: np.ndarray, metric: str) -> Index:
    return Index.build(metric, np.arange(len(vectors)), Vectors(vectors))


def filed(index: Index, folder: Path) -> Index:
    stamp = Stamp("benchmark", index.model and 1, 0, index.fit.version)
    IndexFolder(folder).write(stamp, index)
    return IndexFolder(folder).open(stamp.epoch, stamp.model, index.model)[0]


@dataclass(eq=False)
class Hashkin(Entrant):
    """It has no build settings, and its one search setting is the one that users have."""

    name, kind = "hashkin", "partitioned"

    def build(self, folder: Path) -> None:
        index = fitted(unfitted(self.data.vectors, self.data.metric), scratch=folder)
        self.index = filed(index, folder)

    def index_bytes(self, folder: Path) -> int:
        return sum(path.stat().st_size for path in folder.iterdir()) - self.data.vectors.nbytes

    def knobs(self) -> Mapping[str, Sequence[float]]:
        return {"recall": (1 - np.geomspace(0.25, 0.001, 25)).round(4).tolist()}

    def finders(self, recall: float) -> tuple[Find, Find]:
        return self._finders(Search(K, "similar", recall=recall))

    def _finders(self, search: Search) -> tuple[Find, Find]:
        nearest = self.index.nearest

        def find(queries: np.ndarray) -> np.ndarray:
            return nearest(queries, search)[0]

        return find, find


@dataclass(eq=False)
class HashkinExact(Hashkin):
    name, kind = "hashkin exact", "exact"

    def knobs(self) -> Mapping[str, Sequence[float]]:
        return {}

    def finders(self) -> tuple[Find, Find]:
        return self._finders(Search(K, "exact"))
