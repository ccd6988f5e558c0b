"""The keyword arguments of searches and imports, for editors and type checkers."""

from os import PathLike
from typing import TypedDict

from hashkin.arrays import Metric, Mode
from hashkin.client.inputs import Object


class SearchOptions(TypedDict, total=False):
    """The options of POST /query, besides `k`."""

    mode: Mode
    filter: Object | None
    candidates: int | None
    offset: int
    recall: float | None
    model: int | None
    fit: int | None
    max_distance: float | None
    exhaustive: bool


class LoadOptions(TypedDict, total=False):
    """The options of `hashkin import`."""

    labels: str | PathLike[str] | None
    metric: Metric | None
    recall: float | None
    id_prefix: str
    replace: bool
    prune: bool
    dry_run: bool
    vectors_key: str | None
    labels_key: str | None
    id_key: str | None
    transpose: bool
    delimiter: str | None
    decimal: str | None
    header: bool | None
    label_separator: str | None
    encoding: str
    model: str | None
    folder_labels: bool
    max_pixels: int
    ray: str | None
