"""What has changed in a collection since a given sequence number."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Text,
    and_,
    bindparam,
    cast,
    func,
    literal_column,
    select,
)

from hashkin.store.collections import Collection, delete_some
from hashkin.store.items import Item
from hashkin.store.schema import codes, collections, items, tombstones, vectors
from hashkin.store.sql import ROWS_AT_ONCE, Joined, Statement

if TYPE_CHECKING:
    from hashkin.store.async_connection import AsyncConnection

_STRETCH_BYTES = 16 << 20


class Written(NamedTuple):
    key: int
    labels: str
    vector: bytes
    record: bytes | None
    """The code and predictions, if the database has them for this model."""


class News(NamedTuple):
    """The collection's present row, and the first of the changes that led to it."""

    collection: Collection
    written: list[Written]
    removed: list[int]
    items: list[Item]
    """The rows of the written items."""


_stretch = bindparam("first", type_=BigInteger), bindparam("last", type_=BigInteger)
_written = items.c.key, items.c.labels, vectors.c.vector, codes.c.record
_own_code = and_(codes.c.model == bindparam("model"), codes.c.slot == items.c.slot)
_WRITTEN = Statement(
    select(*_written)
    .join(vectors, vectors.c.slot == items.c.slot)
    .outerjoin(codes, _own_code)
    .where(items.c.collection == bindparam("collection"), items.c.changed.between(*_stretch))
    .order_by(items.c.changed)
)
_REMOVED = Statement(
    select(tombstones.c.key).where(
        tombstones.c.collection == bindparam("collection"), tombstones.c.changed.between(*_stretch)
    )
)
_removed_joined = (
    select(Joined(cast(tombstones.c.key, Text), literal_column("' '")))
    .where(
        tombstones.c.collection == bindparam("collection"), tombstones.c.changed.between(*_stretch)
    )
    .scalar_subquery()
)
_NEWS = Statement(
    select(collections, _removed_joined, *_written, *(items.c[name] for name in Item._fields))
    .outerjoin_from(
        collections,
        items,
        and_(items.c.collection == collections.c.id, items.c.changed.between(*_stretch)),
    )
    .outerjoin(vectors, vectors.c.slot == items.c.slot)
    .outerjoin(codes, _own_code)
    .where(collections.c.name == bindparam("name"))
    .order_by(items.c.changed)
)


def stretches(collection: Collection, after: int) -> Iterator[range]:
    """The sequence number's values since `after`, in runs whose vectors fit in bounded memory."""
    step = min(ROWS_AT_ONCE, _STRETCH_BYTES // (4 * (collection.dimensions or 1)) + 1)
    for first in range(after + 1, collection.sequence + 1, step):
        yield range(first, min(first + step, collection.sequence + 1))


def written(
    connection: Connection, collection_id: int, version: int | None, stretch: range
) -> list[Written]:
    first, last = stretch[0], stretch[-1]
    rows = _WRITTEN(
        connection, collection=collection_id, model=version or 0, first=first, last=last
    )
    return list(map(Written._make, rows))


def removed(connection: Connection, collection_id: int, stretch: range) -> list[int]:
    rows = _REMOVED(connection, collection=collection_id, first=stretch[0], last=stretch[-1])
    return [key for (key,) in rows]


async def news(
    line: "AsyncConnection", known: Collection, version: int | None, most: int
) -> News | None:
    """What followed the known row, in one statement. None if it is gone or the line declines."""
    first, last = known.sequence + 1, known.sequence + most
    rows = await line.peek(
        _NEWS, name=known.name, collection=known.id, model=version or 0, first=first, last=last
    )
    if not rows:
        return None
    width, split = len(collections.c), len(Written._fields)
    changed = [row[width + 1 :] for row in rows if row[width + 1] is not None]
    return News(
        Collection(*rows[0][:width]),
        written=[Written._make(row[:split]) for row in changed],
        removed=[int(key) for key in (rows[0][width] or "").split()],
        items=[Item._make(row[split:]) for row in changed],
    )


def prunable(connection: Connection, collection_id: int, through: int, before: float) -> int:
    """The stamp up to which the oldest tombstones are past both limits; 0 if none is."""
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
