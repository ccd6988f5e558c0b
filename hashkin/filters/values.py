"""Values as bytes that sort as the filter language compares: a tag for the type, then the value.

Both databases and the inverted indexes only compare bytes, so a filter means the same on each.
"""

import hashlib
import struct
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hashkin.arrays import Integers
from hashkin.filters.language import ID, PREDICTED_LABEL, Condition

ABSENT, PAST_ALL = b"", b"\xff"
"""These sort before and after every value."""
# PostgreSQL's index entries end at 2,704 bytes. A longer value is indexed by its start and a
# digest, and kept whole beside them.
INDEXED_BYTES = 256
_NULL, _BOOLEAN, _NUMBER, _STRING, _OTHER = (bytes([tag]) for tag in range(1, 6))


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
        return len(self.low) > INDEXED_BYTES or len(self.high) > INDEXED_BYTES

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


def shortened(value: bytes) -> bytes:
    if len(value) <= INDEXED_BYTES:
        return value
    return value[:INDEXED_BYTES] + hashlib.sha256(value).digest()


def as_indexed(field: str, value: bytes) -> bytes:
    """Ids and predictions are not terms, and are never shortened."""
    return value if field in (ID, PREDICTED_LABEL) else shortened(value)


def elements(value: object) -> Iterable[object]:
    return value if isinstance(value, list) and value else (value,)


def values_of(value: object) -> set[bytes]:
    """What filters see of a metadata field's JSON value."""
    return set(map(sortable, elements(value)))
