"""What the benchmark asks of an index."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from benchmarks.neighbours.sets import VectorSet

Find = Callable[[np.ndarray], np.ndarray]
"""From float32 queries to the keys of each one's K nearest items. A key is an item's row."""


@dataclass(eq=False)
class Entrant(ABC):
    """One build of one index on one set. A subclass's further fields are its build settings."""

    name: ClassVar[str]
    """Builds of one name share a curve."""
    kind: ClassVar[Literal["graph", "partitioned", "exact"]]
    query_shape: ClassVar[tuple[int, ...]] = (1, -1)
    """How the index likes a single query. It is reshaped before the clock starts."""

    data: VectorSet

    @abstractmethod
    def build(self, folder: Path) -> float | None:
        """Index `data.vectors`. This is timed; the folder is empty, and outlasts the searches.

        May return seconds to add to the time, for work that was done beforehand.
        """

    @abstractmethod
    def index_bytes(self, folder: Path) -> int:
        """After the build, the index's size without one float32 copy of the vectors."""

    def knobs(self) -> Mapping[str, Sequence[float]]:
        """Each search setting's values, from the fastest to the most thorough."""
        return {}

    @abstractmethod
    def finders(self, **setting: float) -> tuple[Find, Find]:
        """Calls for one query and for a batch, at one value of each knob, until asked again."""

    def close(self) -> None:  # noqa: B027
        """Let go of whatever the garbage collector would not."""

    @property
    def label(self) -> str:
        return described({name: getattr(self, name) for name in self.__match_args__[1:]})


class Peer(Entrant):
    """An entrant whose build and sweep are kept in the cache."""

    package: ClassVar[str]
    """Another version of this distribution gets builds of its own."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> None: ...

    def index_bytes(self, folder: Path) -> int:
        """The saved files, for a peer that saves no float vectors."""
        return sum(path.stat().st_size for path in folder.iterdir())


def described(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def steps(first: int, last: int, ratio: float = 2**0.5) -> list[int]:
    """Whole numbers from first to last, each about `ratio` times the one before."""
    count = round(np.log(last / first) / np.log(ratio)) + 1
    return sorted({round(value) for value in np.geomspace(first, last, count).tolist()})
