"""What the client returns. Fields that a later server adds are ignored."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from hashkin.arrays import Bytes, Floats, Metric


@dataclass(frozen=True, slots=True, kw_only=True)
class _Described:
    id: str
    labels: list[str]
    predicted_label: str | None
    confidence: float | None
    metadata: dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Item(_Described):
    """A stored item. `labels` were given; `predicted_label` is the model's guess."""

    vector: Floats | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Result(_Described):
    """An item that a search found. A smaller `distance` is nearer."""

    distance: float


class Results(list[Result]):
    """One search's results, nearest first, and the versions of the `model` and of the index's
    `fit` that answered it. Each is None until there is one."""

    def __init__(
        self, results: Iterable[Result], model: int | None, fit: int | None = None
    ) -> None:
        super().__init__(results)
        self.model = model
        self.fit = fit

    @property
    def ids(self) -> list[str]:
        return [result.id for result in self]

    @property
    def distances(self) -> list[float]:
        return [result.distance for result in self]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Codes:
    """`codes` is (n, ceil(bits / 8)) uint8, in `numpy.packbits` order."""

    codes: Bytes
    bits: int
    model: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Collection:
    name: str
    metric: Metric
    dimensions: int | None
    items: int
    labelled: int
    model: int | None
    embedder: str | None
    recall: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """Training, or a change of model. `reason` says why `model` was activated or not."""

    id: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    stage: str | None
    progress: float
    model: int | None
    activated: bool | None
    reason: str | None
    error: str | None
    created_at: datetime
    finished_at: datetime | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    """`bits` counts per table, and `code_bits` per item."""

    version: int
    method: str
    active: bool
    metrics: dict[str, Any]
    tables: int
    bits: int
    code_bits: int
    seed: int
    params: dict[str, Any]
    items: int
    labelled: int
    created_at: datetime
    training_seconds: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Stats:
    """`labels` counts the items of each label; `advice` says when to retrain."""

    collection: str
    items: int
    labelled: int
    labels: dict[str, int]
    dimensions: int | None
    metric: Metric | None
    embedder: str | None
    model: int | None
    thumbnails: bool
    method: str | None
    bits: int | None
    candidates: dict[str, int] | None
    partitions: int | None
    kernel: str
    trainers: int
    advice: list[str]
    indexing: bool = False
    fit: int | None = None
    recall: float | None = None
