"""The index of labels and metadata that filters search.

Each value is stored as bytes that sort as the filter language compares: a tag for its type, then
the value. Both databases only compare bytes, so a filter cannot mean different things on them.
"""

import hashlib
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    bindparam,
    delete,
    func,
    literal_column,
    select,
    tuple_,
)

from hashkin.arrays import Integers
from hashkin.filters import ID, LABEL, PREDICTED_LABEL, Condition
from hashkin.store.schema import terms
from hashkin.store.sql import (
    Hex,
    InIndexOrder,
    Joined,
    Statement,
    insert_rows,
    joined_integers,
    split_integers,
)

Term: TypeAlias = tuple[bytes, bytes]
"""A field and one of its values."""

ABSENT, PAST_ALL = b"", b"\xff"
"""These sort before and after every value."""
ALL_ROWS = 2**62
ROWS_A_PAGE = 20_000

_NULL, _BOOLEAN, _NUMBER, _STRING, _OTHER = (bytes([tag]) for tag in range(1, 6))
_LABEL_FIELD = b"L"
# PostgreSQL's index entries end at 2,704 bytes. A longer value is indexed by its start and a
# digest, and kept whole beside them.
_INDEXED_BYTES = 256
_VALUES_AT_ONCE = 64

_REMOVE = Statement(
    delete(terms).where(*(column == bindparam(column.name) for column in terms.primary_key))
)

_own = terms.c.collection == bindparam("collection"), terms.c.field == bindparam("field")
_most = bindparam("most", type_=BigInteger)


def _first_keys(*conditions: ColumnElement[bool], ordered: bool = False) -> Select[Any]:
    rows = select(terms.c.key).where(*_own, *conditions).limit(_most)
    rows = rows.order_by(terms.c.value) if ordered else rows
    return select(joined_integers(rows.subquery().c.key))


_whole = func.coalesce(terms.c.whole, terms.c.value)
_IN_RANGE = InIndexOrder(
    _first_keys(
        terms.c.value.between(bindparam("first"), bindparam("last")),
        _whole >= bindparam("low"),
        _whole < bindparam("high"),
        ordered=True,
    )
)
_WITH_VALUE = Statement(_first_keys(terms.c.value == bindparam("value")))
_VALUE_NAMES = [f"value{place}" for place in range(_VALUES_AT_ONCE)]
_WITH_VALUES = Statement(_first_keys(terms.c.value.in_(list(map(bindparam, _VALUE_NAMES)))))
_page = (
    select(terms.c.value, terms.c.key)
    .where(*_own, tuple_(terms.c.value, terms.c.key) > tuple_(bindparam("value"), bindparam("key")))
    .order_by(terms.c.value, terms.c.key)
    .limit(_most)
    .subquery()
)
_PAGE = InIndexOrder(
    select(Joined(Hex(_page.c.value), literal_column("','")), joined_integers(_page.c.key))
)


class Wanted(NamedTuple):
    """A condition in terms of stored bytes: one of `values`, or else from `low` up to `high`."""

    field: str
    values: frozenset[bytes] | None = None
    low: bytes = _NULL
    high: bytes = PAST_ALL

    @staticmethod
    def by(condition: Condition) -> "Wanted":
        field = condition.field
        if condition.operator == "$exists":
            return Wanted(field)
        if condition.operator == "$in":
            return Wanted(field, frozenset(map(sortable, condition.operands)))
        bound = sortable(condition.operands[0])
        edge = bound + b"\0" if condition.operator in ("$gt", "$lte") else bound
        if condition.operator in ("$gt", "$gte"):
            return Wanted(field, low=edge, high=bytes([bound[0] + 1]))
        return Wanted(field, low=bound[:1], high=edge)

    @property
    def needs_whole_values(self) -> bool:
        """Whether a bound is so long that the indexed start of a value may not decide."""
        return len(self.low) > _INDEXED_BYTES or len(self.high) > _INDEXED_BYTES

    def accepts(self, value: bytes) -> bool:
        return self.low <= value < self.high if self.values is None else value in self.values

    def edges(self) -> list[bytes]:
        """The start and end of each range of indexed values that it accepts, ascending."""
        if self.values is None:
            return [self.low, self.high]
        values = sorted([as_indexed(self.field, value) for value in self.values])
        return [edge for value in values for edge in (value, value + b"\0")]


class Page(NamedTuple):
    """Some postings of a field: each key has the value at its rank."""

    values: list[bytes]
    """As they are indexed, ascending."""
    ranks: Integers
    keys: Integers

    @staticmethod
    def of(texts: list[str], keys: Integers, value_of: Callable[[str], bytes]) -> "Page":
        """From a text for each key, which sorts as its value does."""
        ascending = sorted(dict.fromkeys(texts))
        rank_of = dict(zip(ascending, range(len(ascending)), strict=True))
        ranks = np.fromiter(map(rank_of.__getitem__, texts), np.int64, len(texts))
        return Page(list(map(value_of, ascending)), ranks, keys)


def sortable(value: object) -> bytes:
    if isinstance(value, str):
        return _STRING + value.encode()
    if isinstance(value, bool):
        return _BOOLEAN + bytes([value])
    if isinstance(value, (int, float)):
        return _NUMBER + _sortable_number(value)
    return _NULL if value is None else _OTHER


@lru_cache(maxsize=4096)
def _sortable_number(number: float) -> bytes:
    nearest = float(number) + 0.0  # which turns -0.0 into 0.0
    (bits,) = struct.unpack(">Q", struct.pack(">d", nearest))
    bits ^= 2**64 - 1 if nearest < 0 else 2**63
    # A 64-bit integer lies within 1,024 of the nearest double.
    remainder = number - int(nearest) if isinstance(number, int) else 0
    return struct.pack(">QH", bits, remainder + 2**15)


@lru_cache(maxsize=256)
def _metadata_field(name: str) -> bytes:
    return _indexed(b"M" + name.encode())


def _indexed(value: bytes) -> bytes:
    if len(value) <= _INDEXED_BYTES:
        return value
    return value[:_INDEXED_BYTES] + hashlib.sha256(value).digest()


def as_indexed(field: str, value: bytes) -> bytes:
    """Ids and predictions are not terms, and are never shortened."""
    return value if field in (ID, PREDICTED_LABEL) else _indexed(value)


def _stored_field(field: str) -> bytes:
    return _LABEL_FIELD if field == LABEL else _metadata_field(field)


def _elements(value: object) -> Iterable[object]:
    return value if isinstance(value, list) and value else (value,)


def values_of(value: object) -> set[bytes]:
    """What filters see of a metadata field's JSON value."""
    return set(map(sortable, _elements(value)))


def terms_of(labels: str, metadata: str) -> set[Term]:
    """The terms of an item, from its labels and metadata as JSON."""
    found = {(_LABEL_FIELD, sortable(label)) for label in orjson.loads(labels)}
    for name, value in orjson.loads(metadata).items():
        field = _metadata_field(name)
        for element in _elements(value):
            found.add((field, sortable(element)))
    return found


def add(connection: Connection, collection_id: int, entries: Iterable[tuple[int, Term]]) -> None:
    rows = [
        (collection_id, field, _indexed(value), key, value if value[_INDEXED_BYTES:] else None)
        for key, (field, value) in entries
    ]
    rows.sort()  # neighbours in the index are then written together
    insert_rows(connection, terms, rows)


def remove(connection: Connection, collection_id: int, entries: Iterable[tuple[int, Term]]) -> None:
    rows = [
        {"collection": collection_id, "field": field, "value": _indexed(value), "key": key}
        for key, (field, value) in entries
    ]
    _REMOVE.for_each(connection, rows)


def keys_with(
    connection: Connection, collection_id: int, wanted: Wanted, most: int = ALL_ROWS
) -> Integers:
    """Up to `most` keys of items that meet a condition, in no order and perhaps repeated."""
    own = {"collection": collection_id, "field": _stored_field(wanted.field)}
    if wanted.values is None:
        low, high = wanted.low, wanted.high
        first, last = low[:_INDEXED_BYTES], high[:_INDEXED_BYTES] + b"\xff" * 32
        rows = _IN_RANGE(connection, **own, first=first, last=last, low=low, high=high, most=most)
        return split_integers(rows[0][0])
    found, values = [np.empty(0, np.int64)], list(map(_indexed, wanted.values))
    while values:
        if len(values) >= _VALUES_AT_ONCE:
            chunk = {name: values.pop() for name in _VALUE_NAMES}
            rows = _WITH_VALUES(connection, **own, **chunk, most=most)
        else:
            rows = _WITH_VALUE(connection, **own, value=values.pop(), most=most)
        found.append(split_integers(rows[0][0]))
        most -= len(found[-1])
    return np.concatenate(found)


def pages(connection: Connection, collection_id: int, field: str) -> Iterator[Page]:
    """All the postings of a field, in ascending order of value."""
    own = {"collection": collection_id, "field": _stored_field(field), "most": ROWS_A_PAGE}
    value, key = ABSENT, -1
    while True:
        ((values, keys),) = _PAGE(connection, **own, value=value, key=key)
        if keys is None:
            return
        yield (page := Page.of(values.split(","), split_integers(keys), bytes.fromhex))
        value, key = page.values[-1], int(page.keys[page.ranks == len(page.values) - 1].max())


def labelled_keys(connection: Connection, collection_id: int) -> Integers:
    return np.unique(keys_with(connection, collection_id, Wanted(LABEL)))


def label_counts(connection: Connection, collection_id: int) -> dict[str, int]:
    """How many items have each label, in code point order."""
    query = (
        select(terms.c.value, terms.c.whole, func.count())
        .where(*_of_field(collection_id, _LABEL_FIELD))
        .group_by(terms.c.value, terms.c.whole)
    )
    rows = connection.execute(query)
    return dict(sorted(((whole or value)[1:].decode(), count) for value, whole, count in rows))


def label_pairs(connection: Connection, collection_id: int) -> tuple[Integers, list[str]]:
    """Every given label, beside the key of the item that has it."""
    query = select(terms.c.key, func.coalesce(terms.c.whole, terms.c.value))
    keys, labels, decoded = [], [], {}
    for key, value in connection.execute(query.where(*_of_field(collection_id, _LABEL_FIELD))):
        if value not in decoded:
            decoded[value] = value[1:].decode()
        keys.append(key)
        labels.append(decoded[value])
    return np.array(keys, np.int64), labels


def _of_field(collection_id: int, field: bytes) -> list[ColumnElement[bool]]:
    return [terms.c.collection == collection_id, terms.c.field == field]
