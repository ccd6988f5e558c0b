"""The few things that SQLite and PostgreSQL spell differently, and the fast ways past SQLAlchemy.

Running a statement through SQLAlchemy costs several times what the database spends on a short
one. The statements on the query and bulk paths are therefore built by SQLAlchemy and run by the
driver.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import orjson
from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Connection,
    Dialect,
    Double,
    FunctionElement,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    func,
    literal_column,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from hashkin.arrays import Integers

T = TypeVar("T")

ROWS_AT_ONCE = 5_000
ITEMS_AT_ONCE = 250
"""For whole rows of items, each of which may have 128 KiB of labels and metadata."""
_ROWS_A_STATEMENT = 50  # SQLite takes half as long again over them one at a time


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, so that machines need not agree on the time."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_on_sqlite(element: Now, compiler: SQLCompiler, **options: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _now_on_postgresql(element: Now, compiler: SQLCompiler, **options: Any) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


class Among(FunctionElement[bool]):
    """A `Statement`'s test that a column is in a list. The list travels as one parameter."""

    inherit_cache = True

    def __init__(self, column: ColumnElement[Any], parameter: str) -> None:
        super().__init__(column, bindparam(parameter))


@compiles(Among, "sqlite")
def _among_on_sqlite(element: Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(Among, "postgresql")
def _among_on_postgresql(element: Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    return f"{column} = ANY({values})"


class Joined(FunctionElement[str]):
    """Texts with a separator between them. SQLAlchemy's own cannot be compiled ahead of its use."""

    type = Text()
    inherit_cache = True


@compiles(Joined, "sqlite")
def _joined_on_sqlite(element: Joined, compiler: SQLCompiler, **options: Any) -> str:
    return f"group_concat({compiler.process(element.clauses, **options)})"


@compiles(Joined, "postgresql")
def _joined_on_postgresql(element: Joined, compiler: SQLCompiler, **options: Any) -> str:
    return f"string_agg({compiler.process(element.clauses, **options)})"


class Hex(FunctionElement[str]):
    """Bytes as hexadecimal text, which sorts as they do and can be `Joined`."""

    type = Text()
    inherit_cache = True


@compiles(Hex, "sqlite")
def _hex_on_sqlite(element: Hex, compiler: SQLCompiler, **options: Any) -> str:
    return f"hex({compiler.process(element.clauses, **options)})"


@compiles(Hex, "postgresql")
def _hex_on_postgresql(element: Hex, compiler: SQLCompiler, **options: Any) -> str:
    return f"encode({compiler.process(element.clauses, **options)}, 'hex')"


class Statement:
    """A statement compiled once for each kind of database, with named parameters."""

    def __init__(self, clause: ClauseElement) -> None:
        self._clause = clause
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def bind(self, dialect: Dialect, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The text and parameters to hand to the driver."""
        if dialect.name not in self._compiled:
            compiled = self._clause.compile(dialect=dialect)
            self._compiled[dialect.name] = str(compiled), dict(compiled.params or {})
        text, constants = self._compiled[dialect.name]
        parameters = constants | values
        for name, value in values.items():
            if isinstance(value, list):
                parameters[name] = _list_parameter(dialect, value)
        return text, parameters

    def __call__(self, connection: Connection, **values: Any) -> list[Any]:
        """Run it, and return its rows as tuples."""
        cursor = connection.connection.cursor()
        cursor.execute(*self.bind(connection.dialect, values))
        return list(cursor.fetchall()) if cursor.description else []

    def for_each(self, connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
        """Run it once for each set of values, which must cover every parameter."""
        if rows:
            text, _ = self.bind(connection.dialect, {})
            connection.connection.cursor().executemany(text, rows)


class InIndexOrder(Statement):
    """A statement with a limit, whose order an index gives. It must run in a transaction.

    PostgreSQL expects few rows of any collection, and would sort them all to take the first.
    """

    def __call__(self, connection: Connection, **values: Any) -> list[Any]:
        if connection.dialect.name == "sqlite":
            return super().__call__(connection, **values)
        cursor = connection.connection.cursor()
        cursor.execute("SET LOCAL enable_sort = off")
        rows = super().__call__(connection, **values)
        cursor.execute("SET LOCAL enable_sort = DEFAULT")
        return rows


def _list_parameter(dialect: Dialect, values: list[Any]) -> str | list[Any]:
    if dialect.name == "sqlite":
        return orjson.dumps(values).decode()
    if values and isinstance(values[0], int):  # an array's text: psycopg is slow to convert a list
        return f"{{{','.join(map(str, values))}}}"
    return values


def insert_rows(connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
    """Insert whole rows, in the table's column order, as fast as the database allows."""
    if not (rows := list(rows)):
        return
    columns = ", ".join(f'"{column.name}"' for column in table.columns)
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        start, places = f"INSERT INTO {table.name} ({columns}) VALUES ", "?" * len(table.columns)
        one = f"({', '.join(places)})"
        whole = len(rows) - len(rows) % _ROWS_A_STATEMENT
        if whole:
            chunks = (list(chain(*own)) for own in in_chunks(rows[:whole], _ROWS_A_STATEMENT))
            cursor.executemany(start + ", ".join([one] * _ROWS_A_STATEMENT), chunks)
        cursor.executemany(start + one, rows[whole:])
    else:
        with cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types([_POSTGRESQL_TYPES[type(c.type).__name__] for c in table.columns])
            for row in rows:
                copy.write_row(row)


_POSTGRESQL_TYPES = {
    "BigInteger": "int8",
    "Boolean": "bool",
    "Double": "float8",
    "Integer": "int4",
    "LargeBinary": "bytea",
    "Text": "text",
}


def integers(connection: Connection, query: Select[Any]) -> Integers:
    """A query's one column of integers, in no order, without a Python object for each."""
    column = query.selected_columns[0]
    joined = func.aggregate_strings(cast(column, Text), ",")
    text = connection.scalar(query.with_only_columns(joined, maintain_column_froms=True))
    return split_integers(text)


def joined_integers(column: ColumnElement[int]) -> Joined:
    """For a `Statement`, a column as one text that `split_integers` reads."""
    return Joined(cast(column, Text), literal_column("','"))


def split_integers(text: str | None) -> Integers:
    return np.fromstring(text or "", np.int64, sep=",")


def in_chunks(values: Sequence[T], size: int = ROWS_AT_ONCE) -> Iterator[Sequence[T]]:
    for start in range(0, len(values), size):
        yield values[start : start + size]
