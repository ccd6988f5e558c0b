"""What an index is told and asked, and what it answers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from hashkin.arrays import Floats, Integers, Mode
from hashkin.model import Encoding

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Changes:
    """Items written and removed since some point. Removals apply first."""

    keys: Integers
    """Distinct, in any order. An item replaces the one with its key."""
    vectors: Floats
    encoding: Encoding | None
    """None only without a model."""
    labels: "csr_array | None"
    """(n, categories) booleans: the given labels that the model knows."""
    removed: Integers
    """Unknown keys are ignored."""


@dataclass(frozen=True)
class Search:
    """The options of a query."""

    k: int = 10
    mode: Mode = "semantic"
    candidates: int | None = None
    offset: int = 0
    max_distance: float | None = None
    exhaustive: bool = False
    """Scan every partition."""


@dataclass(frozen=True, eq=False)
class Hits:
    """One query's results, by distance and then by key."""

    keys: Integers
    distances: Floats
    predicted: Integers
    """Positions in `Model.categories`, or -1 where nothing is predicted."""
    confidence: Floats


Columns: TypeAlias = tuple[Integers, Floats, Integers, Floats]
"""The fields of some queries' hits, each with one row a query."""
