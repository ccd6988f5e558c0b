"""Tables in memory: pandas and Polars DataFrames, and Arrow tables."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np
from pydantic_core import to_json

from hashkin.errors import InvalidInputError, import_extra
from hashkin.files.arrow_tables import contents_of, json_text, values_of
from hashkin.files.columns import TABLE_COLUMNS
from hashkin.files.options import ReadOptions
from hashkin.files.source import Source, reading

_NAME = "the table"
_UNNAMED_INDEX = "__index_level_0__"


def read_table(source: object, options: ReadOptions) -> Source:
    """Its items, with columns in the roles that they would have in a file."""

    def pieces(wanted: list[str], rows: int) -> Iterator[Any]:
        for start in range(0, len(table), rows):
            yield from table.slice(start, rows).select(wanted).combine_chunks().to_batches()

    with reading(_NAME):
        if options.transpose:
            raise InvalidInputError("--transpose applies only to arrays")
        table = _as_arrow(source, with_index=True)
        # In a table from `to_pandas`, the guesses must not come back as metadata.
        guesses = TABLE_COLUMNS[2:] if set(TABLE_COLUMNS) <= set(table.column_names) else ()
        contents = contents_of(table.schema, len(table), pieces, options, guesses)
        return Source(_NAME, contents, options)


def table_rows(source: object) -> list[dict[str, Any]]:
    """Each row as JSON. A missing value is None."""
    with reading(_NAME):
        table = _as_arrow(source, with_index=False)
        rows = zip(*map(values_of, table.columns), strict=True)
        return [dict(zip(table.column_names, row, strict=True)) for row in rows]


def _as_arrow(source: Any, with_index: bool) -> Any:
    arrow, pandas = import_extra("pyarrow", "files"), sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        columns = [(str(name), column) for name, column in source.items()]
        columns += _index_columns(source) if with_index else []
        table = arrow.table([_array(own) for _, own in columns], [name for name, _ in columns])
    elif hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        table = arrow.table(source)
    else:
        raise InvalidInputError(
            f"give a path, a DataFrame or an Arrow table, not a {type(source).__name__}; "
            "index takes arrays"
        )
    if repeated := [name for name, count in Counter(table.column_names).items() if count > 1]:
        raise InvalidInputError(f"it has more than one column named {repeated[0]!r}")
    return table


def _index_columns(frame: Any) -> list[tuple[str, Any]]:
    """Levels with a name of their own. One without is taken if it holds text, as ids."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    if frame.index.names == [None] and levels[0].inferred_type == "string":
        return [(_UNNAMED_INDEX, levels[0])]
    return [
        (str(own.name), own) for own in levels if own.name is not None and own.name not in frame
    ]


def _array(column: Any) -> Any:
    """Arrow would merge a column's dictionaries into one type, and refuses mixed values."""
    arrow, is_missing = import_extra("pyarrow", "files"), np.asarray(column.isna())
    if column.dtype.name.startswith("period"):  # Arrow would give a count since 1970
        return arrow.array(column.astype(str), mask=is_missing)
    if column.dtype != object:
        return arrow.array(column, from_pandas=True)
    values = [None if own else value for value, own in zip(column, is_missing, strict=True)]
    first: Any = next((value for value in values if value is not None), None)
    is_list = isinstance(first, list | tuple | np.ndarray)
    if isinstance(first, bytes) or (is_list and len(first) and isinstance(first[0], Number)):
        with suppress(arrow.ArrowException):
            return arrow.array(values)
    texts = [to_json(value, inf_nan_mode="null", fallback=_plain) for value in values]
    return arrow.ExtensionArray.from_storage(json_text(), arrow.array(texts, arrow.large_string()))


def _plain(value: Any) -> object:
    if hasattr(value, "tolist"):  # NumPy's and torch's
        return value.tolist()
    raise InvalidInputError(f"a cell holds a {type(value).__name__}, which is not JSON")
