"""Reading items' rows."""

import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, exists, select

from hashkin.arrays import Integers
from hashkin.filters import Condition
from hashkin.items import Picture
from hashkin.store.collections import Collection
from hashkin.store.schema import items, pictures
from hashkin.store.sql import ROWS_AT_ONCE, Among, Statement, integers

NO_LABELS, NO_METADATA = "[]", "{}"


class Item(NamedTuple):
    """An item's row, with labels and metadata as JSON."""

    key: int
    id: str
    slot: int
    labels: str
    metadata: str


_columns = [items.c[name] for name in Item._fields]
_own = select(*_columns).where(items.c.collection == bindparam("collection"))
_WITH_IDS = Statement(_own.where(Among(items.c.id, "ids")))
_WITH_KEYS = Statement(_own.where(Among(items.c.key, "keys")))
_AFTER_KEY = Statement(
    _own.where(items.c.key > bindparam("after")).order_by(items.c.key).limit(bindparam("most"))
)
_CHANGED = Statement(_own.where(items.c.changed.between(bindparam("first"), bindparam("last"))))

_COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def with_ids(connection: Connection, collection_id: int, ids: Sequence[str]) -> dict[str, Item]:
    rows = _WITH_IDS(connection, collection=collection_id, ids=list(ids))
    return {item.id: item for item in map(Item._make, rows)}


def with_keys(connection: Connection, collection_id: int, keys: Integers) -> list[Item]:
    """Those that exist, in the order of `keys`."""
    wanted = keys.tolist()
    rows = {row[0]: row for row in _WITH_KEYS(connection, collection=collection_id, keys=wanted)}
    return [Item._make(rows[key]) for key in wanted if key in rows]


def after_key(connection: Connection, collection_id: int, key: int, most: int) -> list[Item]:
    rows = _AFTER_KEY(connection, collection=collection_id, after=key, most=most)
    return list(map(Item._make, rows))


def changed_between(
    connection: Connection, collection_id: int, after: int, through: int
) -> Iterator[Item]:
    for first in range(after + 1, through + 1, ROWS_AT_ONCE):
        last = first + ROWS_AT_ONCE - 1
        rows = _CHANGED(connection, collection=collection_id, first=first, last=last)
        yield from map(Item._make, rows)


def keys_by_id(connection: Connection, collection_id: int, condition: Condition) -> Integers:
    """The keys of the items whose id meets a condition."""
    if condition.operator == "$in":
        found = with_ids(connection, collection_id, [str(id_) for id_ in condition.operands])
        return np.array([item.key for item in found.values()], np.int64)
    query = select(items.c.key).where(items.c.collection == collection_id)
    if condition.operator != "$exists":
        query = query.where(
            _COMPARISONS[condition.operator](items.c.id, str(condition.operands[0]))
        )
    return integers(connection, query)


_pictured = items.join(pictures, pictures.c.slot == items.c.slot)


def picture_of(connection: Connection, collection_id: int, item_id: str) -> Picture | None:
    query = select(pictures.c.thumbnail, pictures.c.media_type).select_from(_pictured)
    query = query.where(items.c.collection == collection_id, items.c.id == item_id)
    row = connection.execute(query).first()
    return None if row is None else Picture(*row)


def has_pictures(connection: Connection, collection: Collection) -> bool:
    return bool(connection.scalar(select(exists().where(collection.owns(pictures.c.slot)))))


def fingerprints(connection: Connection, collection_id: int) -> dict[str, str]:
    """By id, the fingerprint of each item that was made from a picture."""
    query = select(items.c.id, pictures.c.fingerprint).select_from(_pictured)
    rows = connection.execute(query.where(items.c.collection == collection_id))
    return {row.id: row.fingerprint for row in rows}
