"""What has changed in a collection since a given sequence number."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    and_,
    bindparam,
    func,
    select,
)

from hashkin.store.collections import Collection, delete_some
from hashkin.store.schema import codes, items, tombstones, vectors
from hashkin.store.sql import ROWS_AT_ONCE, Statement

_RANGE_BYTES = 16 << 20


class Written(NamedTuple):
    key: int
    labels: str
    vector: bytes
    record: bytes | None
    """The code and predictions, if the database has them for this model."""


_bounds = bindparam("first", type_=BigInteger), bindparam("last", type_=BigInteger)
_own_code = and_(codes.c.model == bindparam("model"), codes.c.slot == items.c.slot)
_WRITTEN = Statement(
    select(items.c.key, items.c.labels, vectors.c.vector, codes.c.record)
    .join(vectors, vectors.c.slot == items.c.slot)
    .outerjoin(codes, _own_code)
    .where(items.c.collection == bindparam("collection"), items.c.changed.between(*_bounds))
    .order_by(items.c.changed)
)
_REMOVED = Statement(
    select(tombstones.c.key).where(
        tombstones.c.collection == bindparam("collection"), tombstones.c.changed.between(*_bounds)
    )
)


def ranges_since(collection: Collection, after: int) -> Iterator[range]:
    """The sequence numbers since `after`, in runs whose vectors fit in bounded memory."""
    step = min(ROWS_AT_ONCE, _RANGE_BYTES // (4 * (collection.dimensions or 1)) + 1)
    for first in range(after + 1, collection.sequence + 1, step):
        yield range(first, min(first + step, collection.sequence + 1))


def written(
    connection: Connection, collection_id: int, version: int | None, numbers: range
) -> list[Written]:
    first, last = numbers[0], numbers[-1]
    rows = _WRITTEN(
        connection, collection=collection_id, model=version or 0, first=first, last=last
    )
    return list(map(Written._make, rows))


def removed(connection: Connection, collection_id: int, numbers: range) -> list[int]:
    rows = _REMOVED(connection, collection=collection_id, first=numbers[0], last=numbers[-1])
    return [key for (key,) in rows]


def prunable(connection: Connection, collection_id: int, through: int, before: float) -> int:
    """The sequence number up to which the oldest tombstones are past both limits; 0 if none is."""
    oldest = (
        select(tombstones)
        .where(tombstones.c.collection == collection_id, tombstones.c.changed <= through)
        .order_by(tombstones.c.changed)
        .limit(ROWS_AT_ONCE)
        .subquery()
    )
    newest = select(func.max(oldest.c.changed)).where(oldest.c.deleted_at < before)
    return connection.scalar(newest) or 0


def prune_some(connection: Connection, collection: Collection, through: int, before: float) -> bool:
    """Remove a part of the tombstones that are past both limits. False once none is left."""
    reached = prunable(connection, collection.id, through, before)
    collection.pruned_through = max(collection.pruned_through, reached)
    own = tombstones.c.collection == collection.id
    return delete_some(connection, tombstones, own, tombstones.c.changed <= reached)
