"""Items from Parquet files and other Arrow data, a few pages at a time."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from pydantic_core import from_json, to_jsonable_python

from hashkin.errors import InvalidInputError, import_extra
from hashkin.files.columns import Columns, Kind, choose_columns, row_metadata
from hashkin.files.options import ReadOptions
from hashkin.files.records import check_length
from hashkin.files.source import Array, Block, Contents, rows_per_batch
from hashkin.files.values import metric_named

# Without a buffer size, pyarrow reads a whole row group's column at once.
_BUFFER_BYTES = 2**16

_Pieces: TypeAlias = Callable[[list[str], int], Iterator[Any]]
"""Record batches of these columns, and of at most this many rows."""


def open_parquet(path: Path) -> Any:
    parquet = import_extra("pyarrow.parquet", "files")
    return parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def read_parquet(path: Path, options: ReadOptions) -> Contents:
    with open_parquet(path) as file:
        schema, count = file.schema_arrow, file.metadata.num_rows
    return contents_of(schema, count, partial(_parquet_pieces, path), options)


def contents_of(
    schema: Any, count: int, pieces: _Pieces, options: ReadOptions, unused: Collection[str] = ()
) -> Contents:
    if not count:
        raise InvalidInputError("it holds no items")
    # Pictures and other raw bytes have no place in JSON metadata.
    opaque = [field.name for field in schema if _is_opaque(field.type)] + [*unused]
    columns = choose_columns({field.name: _kind(field.type) for field in schema}, options)
    columns.unused.extend(name for name in columns.metadata if name in opaque)
    columns.metadata[:] = [name for name in columns.metadata if name not in opaque]
    wanted = [name for name in schema.names if name not in columns.unused]
    first = next(pieces(wanted, 1))
    dimensions = _vectors(first, columns, 0, None).shape[1]
    return Contents(
        lambda: _blocks(pieces(wanted, rows_per_batch(dimensions)), count, columns, dimensions),
        has_ids=columns.id is not None,
        layout=columns.layout,
        count=count,
        metric=metric_named(first["metric"][0].as_py()) if columns.is_export else None,
    )


def json_text() -> Any:
    """The type of a column of Python objects, each as JSON."""
    arrow = import_extra("pyarrow", "files")
    return arrow.opaque(arrow.large_string(), "json", "hashkin")


def _kind(arrow_type: Any) -> Kind:
    types = import_extra("pyarrow", "files").types
    arrow_type = getattr(arrow_type, "storage_type", arrow_type)
    if types.is_integer(arrow_type) or types.is_floating(arrow_type):
        return "number"
    lists = (types.is_list, types.is_large_list, types.is_fixed_size_list)
    is_list = any(is_one(arrow_type) for is_one in lists)
    return "vector" if is_list and _kind(arrow_type.value_type) == "number" else "other"


def _is_opaque(arrow_type: Any) -> bool:
    children = (arrow_type.field(at).type for at in range(arrow_type.num_fields))
    return "binary" in str(arrow_type).partition("<")[0] or any(map(_is_opaque, children))


def _parquet_pieces(path: Path, wanted: list[str], rows: int) -> Iterator[Any]:
    with open_parquet(path) as file:
        # One reader for the whole file would keep what it has read of every row group.
        for group in range(file.num_row_groups):
            yield from file.iter_batches(rows, [group], wanted, use_threads=False)


def _blocks(
    tables: Iterator[Any], count: int, columns: Columns, dimensions: int
) -> Iterator[Block]:
    start = 0
    for table in tables:
        stop = start + len(table)
        rows = zip(*(values_of(table[name]) for name in columns.metadata), strict=True)
        yield Block(
            range(start, stop),
            _vectors(table, columns, start, dimensions),
            None if columns.id is None else values_of(table[columns.id]),
            None if columns.labels is None else values_of(table[columns.labels]),
            [row_metadata(dict(zip(columns.metadata, row, strict=True))) for row in rows],
            stop / count,
        )
        start = stop


def values_of(column: Any) -> list[Any]:
    """A column as JSON's types; dates and times become ISO text, which filters can order."""
    arrow = import_extra("pyarrow", "files")
    if column.type == json_text():
        return [from_json(text) for text in column.to_pylist()]
    if arrow.types.is_timestamp(column.type):
        column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
    elif arrow.types.is_decimal(column.type) and not column.type.scale:
        return [None if value is None else int(value) for value in column.to_pylist()]
    elif arrow.types.is_decimal(column.type):
        return [None if value is None else float(value) for value in column.to_pylist()]
    values = column.to_pylist(maps_as_pydicts="strict")
    return list(to_jsonable_python(values, inf_nan_mode="null"))


def _vectors(table: Any, columns: Columns, start: int, dimensions: int | None) -> Array:
    """A null becomes NaN, which is then refused with its row."""
    for name in columns.vectors:
        if _kind(table.schema.field(name).type) != ("number" if columns.spread else "vector"):
            held = "text or nested values" if table[name].type == json_text() else table[name].type
            raise InvalidInputError(f"column {name!r} holds {held}, not vectors")
    if columns.spread:
        numbers = [table[name].to_numpy(zero_copy_only=False) for name in columns.vectors]
        return np.stack(numbers, axis=1)
    lists = table[columns.vectors[0]]
    lists = getattr(lists, "storage", lists)
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    dimensions = dimensions or int(lengths[0])
    row = int((lengths != dimensions).argmax())
    check_length(int(lengths[row]), dimensions, f"row {start + row} (counting from 0)")
    return np.asarray(lists.flatten().to_numpy(zero_copy_only=False)).reshape(len(table), -1)
