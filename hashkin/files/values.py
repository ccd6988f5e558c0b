"""Ids, labels and metadata from the loosely typed values that files hold."""

import math
from collections.abc import Mapping
from contextlib import suppress

from pydantic_core import from_json

from hashkin.arrays import Metric
from hashkin.errors import InvalidInputError
from hashkin.items import Metadata, checked_id, checked_labels

_LARGEST_EXACT_FLOAT = 2**53
_METRICS: dict[str, Metric] = {
    "l2": "l2",
    "euclidean": "l2",
    "cosine": "cosine",
    "angular": "cosine",
}


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def id_from(value: object, where: str) -> str:
    if is_missing(value):
        raise InvalidInputError(f"{where} is missing")
    return checked_id(_name(value, where), where)


def labels_from(value: object, where: str, separator: str | None = None) -> list[str] | None:
    """An item's labels, or None where the file gives it none: -1, "", null or NaN.

    A list is taken at its word, so [] clears an item's labels and ["-1"] is a label.
    """
    if isinstance(value, bytes):
        value = _name(value, where)
    if separator and isinstance(value, str) and separator in value:
        value = [part.strip() for part in value.split(separator)]
    if value == []:
        return []
    if value == "-1":
        return None
    given = [
        str(label).lower() if isinstance(label, bool) else _name(label, where)
        for label in (value if isinstance(value, list) else [value])
        if not is_missing(label) and label not in (-1, "", b"")
    ]
    return checked_labels(given, where) or None


def metadata_from(whole: object, fields: Mapping[str, object]) -> Metadata | None:
    """A row's metadata: the object in its `metadata` column, and its other columns."""
    if isinstance(whole, str | bytes) and whole.lstrip()[:1] in ("{", b"{"):
        with suppress(ValueError):
            whole = from_json(whole)
    if not isinstance(whole, dict) and not is_missing(whole) and whole != "":
        whole = {"metadata": whole}
    present = {name: value for name, value in fields.items() if not is_missing(value)}
    if isinstance(whole, dict):
        return present | whole
    return present if fields else None


def _name(value: object, where: str) -> object:
    """MATLAB and pandas keep whole numbers as floats; HDF5 keeps text as bytes."""
    if isinstance(value, float):
        if not value.is_integer() or abs(value) >= _LARGEST_EXACT_FLOAT:
            raise InvalidInputError(f"{where} is {value!r}, not text or an exact whole number")
        return int(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise InvalidInputError(f"{where} is not UTF-8 text") from None
    return value


def metric_named(name: object) -> Metric | None:
    """The metric that an export or an ann-benchmarks file names, if it is one of ours."""
    name = name.decode() if isinstance(name, bytes) else name
    return _METRICS.get(name) if isinstance(name, str) else None
