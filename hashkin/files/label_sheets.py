"""Sheets of id and label, for labelling items apart from their vectors."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from hashkin.errors import InvalidInputError
from hashkin.files import cells, names
from hashkin.files.arrow_tables import open_parquet, values_of
from hashkin.files.columns import id_and_label_columns
from hashkin.files.formats import CSV_SUFFIXES, JSON_LINES_SUFFIXES, suffix_among
from hashkin.files.json_lines import objects
from hashkin.files.options import ReadOptions
from hashkin.files.sheets import open_sheet
from hashkin.files.source import reading
from hashkin.files.values import id_from, labels_from

_Entries: TypeAlias = Iterator[tuple[str, object, object]]
"""Each row's place, id and labels."""


def read_labels(
    path: str | PathLike[str], options: ReadOptions | None = None
) -> dict[str, list[str]]:
    """Each id's labels, in the sheet's order. Repeated rows add up; empty cells are left out."""
    path, options = Path(path), options or ReadOptions()
    found: dict[str, dict[str, None]] = {}
    with reading(path):
        suffix = suffix_among(path, _READERS)
        for where, written_id, written in _READERS[suffix](path, options):
            labels = labels_from(written, f"{where}: the label", options.label_separator)
            if labels is not None:
                item_id = id_from(written_id, f"{where}: the id")
                found.setdefault(item_id, {}).update(dict.fromkeys(labels))
        if not found:
            raise InvalidInputError("it holds no labels")
    return {item_id: list(labels) for item_id, labels in found.items()}


def _columns(columns: Collection[str], options: ReadOptions) -> tuple[str, str]:
    """Where only one of two columns has a name that we know, the other is plain too."""
    id_name, label_name = id_and_label_columns(columns, options)
    others = [name for name in columns if name not in (id_name, label_name)]
    spare = others[0] if len(others) == 1 else None
    id_name = spare if id_name is None else id_name
    label_name = spare if label_name is None else label_name
    if id_name is None or label_name is None or id_name == label_name:
        raise InvalidInputError(
            f"it needs a header with the columns 'id' and 'label', but has {names.listed(columns)}"
        )
    return id_name, label_name


def _from_csv(path: Path, options: ReadOptions) -> _Entries:
    sheet = open_sheet(path, replace(options, header=options.header is not False))
    id_name, label_name = _columns(sheet.columns, options) if sheet.has_header else ("1", "2")
    id_at, label_at = sheet.columns.index(id_name), sheet.columns.index(label_name)
    for row in sheet.rows():
        where, label = f"row {row.number}", row.cells[label_at].strip()
        yield (
            where,
            cells.id_in(row.cells[id_at].strip(), where),
            cells.labels_in(label, label_name, options.label_separator, where),
        )


def _from_json_lines(path: Path, options: ReadOptions) -> _Entries:
    for number, fields, _ in objects(path, options):
        id_name, label_name = id_and_label_columns(fields, options)
        yield f"line {number}", fields.get(id_name or ""), fields.get(label_name or "")


def _from_parquet(path: Path, options: ReadOptions) -> _Entries:
    with open_parquet(path) as file:
        columns = _columns(file.schema_arrow.names, options)
        table = file.read(list(columns))
    ids, labels = (values_of(table[name]) for name in columns)
    for row, entry in enumerate(zip(ids, labels, strict=True)):
        yield f"row {row} (counting from 0)", *entry


_READERS = {
    **dict.fromkeys(CSV_SUFFIXES, _from_csv),
    **dict.fromkeys(JSON_LINES_SUFFIXES, _from_json_lines),
    ".parquet": _from_parquet,
}
