"""The index of labels and metadata that filters search.

Each value is stored as bytes that sort as the filter language compares: a tag for its type, then
the value. Both databases only compare bytes, so a filter cannot mean different things on them.
"""

import hashlib
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select

from hashkin.arrays import Integers
from hashkin.filters import LABEL, Condition
from hashkin.store.schema import terms
from hashkin.store.sql import Statement, in_chunks, insert_rows, integers

Term: TypeAlias = tuple[bytes, bytes]
"""A field and one of its values."""

_NULL, _BOOLEAN, _NUMBER, _STRING, _OTHER = (bytes([tag]) for tag in range(1, 6))
_LABEL_FIELD = b"L"
# PostgreSQL's index entries end at 2,704 bytes. A longer value is indexed by its start and a
# digest, and kept whole beside them.
_INDEXED_BYTES = 256

_REMOVE = Statement(
    delete(terms).where(*(column == bindparam(column.name) for column in terms.primary_key))
)


@dataclass(frozen=True)
class Wanted:
    """A condition in terms of stored bytes: one of `values`, or else from `low` up to `high`."""

    field: bytes
    values: frozenset[bytes] | None = None
    low: bytes = b""
    high: bytes = b"\xff"

    @staticmethod
    def by(condition: Condition) -> "Wanted":
        field = _LABEL_FIELD if condition.field == LABEL else _metadata_field(condition.field)
        if condition.operator == "$exists":
            return Wanted(field)
        if condition.operator == "$in":
            return Wanted(field, frozenset(map(sortable, condition.operands)))
        bound = sortable(condition.operands[0])
        edge = bound + b"\0" if condition.operator in ("$gt", "$lte") else bound
        if condition.operator in ("$gt", "$gte"):
            return Wanted(field, low=edge, high=bytes([bound[0] + 1]))
        return Wanted(field, low=bound[:1], high=edge)

    def accepts(self, value: bytes) -> bool:
        return self.low <= value < self.high if self.values is None else value in self.values

    def is_among(self, item_terms: Iterable[Term]) -> bool:
        return any(field == self.field and self.accepts(value) for field, value in item_terms)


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


def terms_of(labels: str, metadata: str) -> set[Term]:
    """The terms of an item, from its labels and metadata as JSON."""
    found = {(_LABEL_FIELD, sortable(label)) for label in orjson.loads(labels)}
    for name, value in orjson.loads(metadata).items():
        field = _metadata_field(name)
        for element in value if isinstance(value, list) and value else (value,):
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


def keys_with(connection: Connection, collection_id: int, wanted: Wanted) -> Integers:
    """The keys of the items that meet a condition, in no order and perhaps repeated."""
    query = select(terms.c.key).where(*_of_field(collection_id, wanted.field))
    if wanted.values is None:
        whole = func.coalesce(terms.c.whole, terms.c.value)
        widest = wanted.low[:_INDEXED_BYTES], wanted.high[:_INDEXED_BYTES] + b"\xff" * 32
        within = terms.c.value.between(*widest), whole >= wanted.low, whole < wanted.high
        return integers(connection, query.where(*within))
    chunks = in_chunks([_indexed(value) for value in wanted.values], 500)
    found = [integers(connection, query.where(terms.c.value.in_(chunk))) for chunk in chunks]
    return np.concatenate([np.empty(0, np.int64), *found])


def labelled_keys(connection: Connection, collection_id: int) -> Integers:
    return np.unique(keys_with(connection, collection_id, Wanted(_LABEL_FIELD)))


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
