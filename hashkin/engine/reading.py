"""Fetching and listing items."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from hashkin.arrays import Bytes
from hashkin.engine import selecting
from hashkin.engine.core import Engine
from hashkin.engine.view import Snapshot
from hashkin.errors import ConflictError, NotFoundError
from hashkin.filters import Filter
from hashkin.index.suggestions import suggest
from hashkin.items import ItemBatch, Picture
from hashkin.store import items, terms
from hashkin.store.items import Item

Shown = dict[str, Any]
"""An item as users see it, for orjson to write. Labels and metadata are JSON already."""

_EXPORT_BYTES = 16 << 20


def _show(snapshot: Snapshot, rows: Sequence[Item], with_vectors: bool = False) -> list[Shown]:
    keys = [row.key for row in rows]
    found: list[Shown] = [
        {
            "id": row.id,
            "labels": orjson.Fragment(row.labels),
            "predicted_label": predicted,
            "confidence": confidence,
            "metadata": orjson.Fragment(row.metadata),
        }
        for row, (predicted, confidence) in zip(rows, snapshot.view.predictions(keys), strict=True)
    ]
    if with_vectors and rows:
        vectors = np.ascontiguousarray(snapshot.view.index.vectors_of(np.array(keys, np.int64)))
        for item, vector in zip(found, vectors, strict=True):
            item["vector"] = vector
    return found


def get_items(engine: Engine, name: str, ids: Sequence[str], with_vectors: bool) -> list[Shown]:
    """Those that exist, in the order asked for."""
    with engine.snapshot(name) as snapshot:
        found = items.with_ids(snapshot.connection, snapshot.collection.id, ids)
        rows = [found[item_id] for item_id in dict.fromkeys(ids) if item_id in found]
        return _show(snapshot, rows, with_vectors)


def list_items(
    engine: Engine, name: str, limit: int, after: int, filter_: Filter | None
) -> tuple[list[Shown], int | None]:
    """A page in the order of arrival, and the `after` of the next page if there is one."""
    with engine.snapshot(name) as snapshot:
        connection, collection_id = snapshot.connection, snapshot.collection.id
        if filter_ is None:
            rows = items.after_key(connection, collection_id, after, limit + 1)
        else:
            keys = selecting.matching_keys(snapshot, filter_)
            rows = items.with_keys(connection, collection_id, keys[keys > after][: limit + 1])
        return _show(snapshot, rows[:limit]), rows[limit - 1].key if rows[limit:] else None


def suggest_items(engine: Engine, name: str, limit: int) -> list[Shown]:
    """The unlabelled items whose labels would teach the model most."""
    with engine.snapshot(name) as snapshot:
        connection, collection_id = snapshot.connection, snapshot.collection.id
        keys = suggest(snapshot.view.index, terms.labelled_keys(connection, collection_id), limit)
        return _show(snapshot, items.with_keys(connection, collection_id, keys))


def get_picture(engine: Engine, name: str, item_id: str) -> Picture:
    collection = engine.require(name)
    with engine.database.read() as connection:
        picture = items.picture_of(connection, collection.id, item_id)
    if picture is None:
        raise NotFoundError(f"there is no thumbnail of {item_id!r}", code="thumbnail_not_found")
    return picture


def fingerprints(engine: Engine, name: str) -> dict[str, str]:
    """By id, the fingerprints of the items that were made from pictures."""
    collection = engine.find(name)
    if collection is None:
        return {}
    with engine.database.read() as connection:
        return items.fingerprints(connection, collection.id)


def export_batches(
    snapshot: Snapshot, with_codes: bool
) -> Iterator[tuple[ItemBatch, Bytes | None]]:
    """Every item in the order of arrival, with its code if asked."""
    index, collection = snapshot.view.index, snapshot.collection
    if with_codes and index.model is None:
        raise ConflictError("there are no codes before a model is trained", code="no_model")
    step, after = min(2_000, _EXPORT_BYTES // (4 * index.dimensions)), -1
    while rows := items.after_key(snapshot.connection, collection.id, after, step):
        keys, after = np.array([row.key for row in rows], np.int64), rows[-1].key
        batch = ItemBatch(
            ids=[row.id for row in rows],
            vectors=index.vectors_of(keys),
            labels=[orjson.loads(row.labels) for row in rows],
            metadata=[orjson.loads(row.metadata) for row in rows],
        )
        yield batch, index.encoding_of(keys).codes if with_codes else None
