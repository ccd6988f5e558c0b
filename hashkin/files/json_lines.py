"""Items from JSON Lines: an object a line, or just a vector a line."""

import base64
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from hashkin.errors import InvalidInputError
from hashkin.files import names
from hashkin.files.columns import CODE_COLUMN, Columns, Kind, choose_columns, row_metadata
from hashkin.files.options import ReadOptions
from hashkin.files.records import Record, in_blocks
from hashkin.files.source import Array, Contents, text_lines
from hashkin.files.values import metric_named

_SAMPLE_LINES = 200
_NUMBER_TYPES = {int, float}


def read_json_lines(path: Path, options: ReadOptions) -> Contents:
    kinds: dict[str, Kind] = {}
    first: dict[str, Any] = {}
    for _, fields, _ in islice(objects(path, options), _SAMPLE_LINES):
        first = first or fields
        for name, value in fields.items():
            if kinds.get(name, "other") == "other":
                kinds[name] = _kind(value)
    if not kinds:
        raise InvalidInputError("it holds no items")
    # Few items have labels, so the first to have one may be far down.
    if options.labels_key and names.plain(options.labels_key) not in map(names.plain, kinds):
        kinds[options.labels_key] = "other"
    columns = choose_columns(kinds, options)
    return Contents(
        lambda: in_blocks(_records(path, columns, options), "line"),
        has_ids=columns.id is not None,
        layout=columns.layout,
        metric=metric_named(first.get("metric")) if columns.is_export else None,
        place="line {}",
    )


def objects(path: Path, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any], float]]:
    """Each line's number and fields, and the share of the file read."""
    size = path.stat().st_size
    with text_lines(path, options.encoding) as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield number, _parsed(line, number), lines.buffer.tell() / size


def _parsed(line: str, number: int) -> dict[str, Any]:
    try:
        # Not orjson, which would silently round an integer past 64 bits.
        value = from_json(line.strip().lstrip("\ufeff"))
    except ValueError as error:
        if line.strip() in ("[", "{"):
            raise InvalidInputError(
                f"line {number} opens a JSON document, but each item needs one line of its own"
            ) from None
        cause = re.sub(r"line \d+ ", "", str(error))
        raise InvalidInputError(f"line {number} is not one whole JSON value: {cause}") from None
    if isinstance(value, list) and not (value and isinstance(value[0], dict)):
        return {"vector": value}
    if not isinstance(value, dict):
        raise InvalidInputError(f"line {number} must be one item: a JSON object, or a vector")
    return value


def _kind(value: object) -> Kind:
    if type(value) in _NUMBER_TYPES:
        return "number"
    return "vector" if isinstance(value, list) and value and _kind(value[0]) != "other" else "other"


def _records(path: Path, columns: Columns, options: ReadOptions) -> Iterator[Record]:
    label_names = [] if columns.labels is None else [columns.labels]
    if options.labels_key is None:
        label_names = [*label_names, "label", "labels"]
    dropped = [*columns.unused, *(("metric", CODE_COLUMN) if columns.is_export else ())]
    labelled = False
    for number, fields, done in objects(path, options):
        vector = _vector(fields, columns, f"line {number}")
        if columns.id is None and options.id_key is None and "id" in fields:
            raise InvalidInputError(f"line {number} has an id, but the first lines have none")
        item_id = None if columns.id is None else fields.pop(columns.id, None)
        given = [fields.pop(name) for name in label_names if name in fields]
        labelled = labelled or bool(given)
        for name in dropped:
            fields.pop(name, None)
        labels = next((value for value in given if value is not None), None)
        yield Record(number, vector, item_id, labels, row_metadata(fields), done)
    if options.labels_key and not labelled:
        raise InvalidInputError(f"--labels-key names {options.labels_key!r}, which no line has")


def _vector(fields: dict[str, Any], columns: Columns, where: str) -> Array:
    values = [fields.pop(name, None) for name in columns.vectors]
    numbers = values if columns.spread else values[0]
    if numbers is None:
        raise InvalidInputError(f"{where} has no {columns.vectors[0]!r}")
    try:
        if isinstance(numbers, str):
            return np.frombuffer(base64.b64decode(numbers, validate=True), "<f4")
        if isinstance(numbers, list) and set(map(type, numbers)) <= _NUMBER_TYPES:
            return np.array(numbers, np.float64)
    except OverflowError:
        return np.full(len(numbers), np.inf)
    except ValueError:
        pass
    raise InvalidInputError(
        f"{where}: the vector must hold only numbers, or be base64 of little-endian float32",
        code="invalid_vector",
    )
