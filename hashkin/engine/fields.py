"""Where a field's values come from: terms, ids, or the model's predictions."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import orjson

from hashkin.arrays import Integers
from hashkin.engine.view import Snapshot, View
from hashkin.filters import ID, LABEL, PREDICTED_LABEL
from hashkin.filters.values import Page, Wanted, as_indexed, sortable, values_of
from hashkin.store import items, terms
from hashkin.store.items import Item
from hashkin.store.sql import ROWS_AT_ONCE


def identity(view: View, field: str) -> Hashable:
    """What a field is remembered under. Each model's predictions are a field of their own."""
    return (field, view.version) if field == PREDICTED_LABEL else field


def keys_with(snapshot: Snapshot, wanted: Wanted, most: int) -> Integers | None:
    """The keys with a wanted value, perhaps repeated. None if there are more than `most`."""
    connection, index = snapshot.connection, snapshot.view.index
    if wanted.field == PREDICTED_LABEL:
        categories = () if index.model is None else index.model.categories
        chosen = np.flatnonzero([wanted.accepts(sortable(label)) for label in categories])
        return index.keys_predicted(chosen) if len(chosen) else chosen
    read = items.keys_with if wanted.field == ID else terms.keys_with
    keys = read(connection, snapshot.collection.id, wanted, most + 1)
    return keys if len(keys) <= most else None


def pages(snapshot: Snapshot, field: str) -> Iterator[Page]:
    """Every value of a field, ascending."""
    if field == PREDICTED_LABEL:
        return _predicted_pages(snapshot.view)
    if field == ID:
        return items.id_pages(snapshot.connection, snapshot.collection.id)
    return terms.pages(snapshot.connection, snapshot.collection.id, field)


def _predicted_pages(view: View) -> Iterator[Page]:
    keys = view.index.keys()
    keys_by_label: dict[str, array[int]] = defaultdict(lambda: array("q"))
    for start in range(0, len(keys), ROWS_AT_ONCE):
        own = keys[start : start + ROWS_AT_ONCE].tolist()
        for key, (label, _) in zip(own, view.predictions(own), strict=True):
            if label:
                keys_by_label[label].append(key)
    for name in sorted(keys_by_label):
        found = np.array(keys_by_label[name], np.int64)
        yield Page([sortable(name)], np.zeros_like(found), found)


class Written:
    """Items that have changed, as a view that includes the changes sees them."""

    def __init__(self, view: View, rows: Sequence[Item]) -> None:
        self.keys = [row.key for row in rows]
        self._view, self._rows = view, rows
        self._values: dict[str, list[set[bytes]]] = {}

    def values_in(self, field: str) -> list[set[bytes]]:
        """Each item's values, whole."""
        if field not in self._values:
            self._values[field] = list(self._read(field))
        return self._values[field]

    def indexed_in(self, field: str) -> dict[int, list[bytes]]:
        """By key, the values as an index holds them."""
        return {
            key: [as_indexed(field, value) for value in values]
            for key, values in zip(self.keys, self.values_in(field), strict=True)
        }

    def _read(self, field: str) -> Iterator[set[bytes]]:
        if field == ID:
            return ({sortable(row.id)} for row in self._rows)
        if field == LABEL:
            return (set(map(sortable, orjson.loads(row.labels))) for row in self._rows)
        if field == PREDICTED_LABEL:
            predictions = self._view.predictions(self.keys)
            return ({sortable(label)} if label else set() for label, _ in predictions)
        parsed = (orjson.loads(row.metadata) for row in self._rows)
        return (values_of(own[field]) if field in own else set() for own in parsed)
