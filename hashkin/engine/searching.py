"""Answering queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hashkin.arrays import Bytes, Floats, Integers
from hashkin.engine import checks, selecting
from hashkin.engine.checks import Where
from hashkin.engine.core import Engine
from hashkin.engine.reading import Shown, shown
from hashkin.engine.view import Snapshot, View
from hashkin.errors import ConflictError, HashkinError, InvalidInputError
from hashkin.filters import Filter
from hashkin.index import Hits, Search, Selection
from hashkin.store import items

# What a quick query may touch: about a millisecond's worth.
_QUICK_RESULTS = 100
_QUICK_CANDIDATES = 2_000
_QUICK_NUMBERS = 2_000_000


@dataclass(frozen=True)
class Query:
    """One or more searches with the same options: by vectors, or by stored items' ids."""

    subjects: Floats | list[str]
    search: Search
    filter: Filter | None = None
    model: int | None = None
    """Answer with this model, or fail."""
    where: Where = "vectors[{}]".format

    def __post_init__(self) -> None:
        if self.search.max_distance is not None and self.search.mode not in ("similar", "exact"):
            raise InvalidInputError(
                "max_distance needs mode similar or exact: "
                f"the scale of mode {self.search.mode} changes with each model"
            )


@dataclass(frozen=True)
class Answer:
    results: list[list[Shown]]
    model: int | None


def search(engine: Engine, name: str, query: Query) -> Answer:
    with engine.snapshot(name) as snapshot:
        view = snapshot.view
        vectors, excluded = _subjects(snapshot, query)
        allowed = selecting.selection(snapshot, query.filter) if query.filter else None
        hits = _hits(view, query, vectors, allowed, excluded)
        rows = items.RESULTS(snapshot.connection, **_parameters(view, hits))
    return _answer(view, hits, rows)


def search_if_quick(engine: Engine, name: str, query: Query) -> Answer | None:
    """Answer a small query with one statement and no lock, or return None to ask for `search`.

    It searches the view that the process already has. The statement that fetches the results
    also reads the collection's counter, which shows whether that view was still current.
    """
    replica = engine.replicas.get(name)
    view = replica.view if replica else None
    if view is None or isinstance(query.subjects, list) or not _is_quick(view, query):
        return None
    allowed = selecting.known_selection(view, query.filter) if query.filter else None
    if query.filter and allowed is None:
        return None
    try:
        hits = _hits(view, query, query.subjects, allowed, None)
    except HashkinError:
        return None  # a stale view may refuse what the present one would not
    rows = engine.database.peek(items.RESULTS, **_parameters(view, hits))
    current = bool(rows) and rows[0][4:] == (view.collection.counter, view.version)
    return _answer(view, hits, rows) if current else None


def encode(engine: Engine, name: str, vectors: Floats) -> tuple[Bytes, int, int]:
    """The active model's codes of these vectors, its number of bits, and its version."""
    collection = engine.require(name)
    model = engine.active_model(collection)
    if model is None or collection.active_model is None:
        raise ConflictError("there are no codes before a model is trained", code="no_model")
    checks.check_fit(vectors, collection, "vectors[{}]".format)
    return model.encode(vectors).codes, model.bits, collection.active_model


def _is_quick(view: View, query: Query) -> bool:
    search, index = query.search, view.index
    reads_everything = search.mode == "exact" or search.exhaustive or index.model is None
    return (
        len(query.subjects) == 1
        and search.offset + search.k <= _QUICK_RESULTS
        and (search.candidates or 0) <= _QUICK_CANDIDATES
        and not (reads_everything and len(index) * index.dimensions > _QUICK_NUMBERS)
    )


def _subjects(snapshot: Snapshot, query: Query) -> tuple[Floats, Integers | None]:
    """The vectors to search with, and the item that each must leave out."""
    if not isinstance(query.subjects, list):
        return query.subjects, None
    found = items.with_ids(snapshot.connection, snapshot.collection.id, query.subjects)
    if unknown := [item_id for item_id in query.subjects if item_id not in found]:
        raise checks.missing_item(unknown[0])
    keys = np.array([found[item_id].key for item_id in query.subjects], np.int64)
    return snapshot.view.index.vectors_of(keys), keys


def _hits(
    view: View, query: Query, vectors: Floats, allowed: Selection | None, excluded: Integers | None
) -> list[Hits]:
    if query.model not in (None, view.version):
        raise ConflictError(
            f"model {query.model} was asked for, but {view.version or 'none'} is in use",
            code="model_changed",
        )
    checks.check_fit(vectors, view.collection, query.where)
    if view.collection.dimensions is None:
        vectors = vectors[:, :1]  # nothing is stored, and the empty index has one dimension
    return view.index.search(vectors, query.search, allowed, excluded)


def _parameters(view: View, hits: Sequence[Hits]) -> dict[str, Any]:
    keys = hits[0].keys if len(hits) == 1 else np.unique(np.concatenate([h.keys for h in hits]))
    return {"name": view.collection.name, "epoch": view.collection.epoch, "keys": keys.tolist()}


def _answer(view: View, hits: Sequence[Hits], rows: Sequence[Any]) -> Answer:
    by_key = {row[0]: row for row in rows}
    return Answer([_results(view, own, by_key) for own in hits], view.version)


def _results(view: View, hits: Hits, rows: dict[int, Any]) -> list[Shown]:
    predictions = map(view.prediction, hits.predicted.tolist(), hits.confidence.tolist())
    results = []
    for key, distance, prediction in zip(
        hits.keys.tolist(), hits.distances.tolist(), predictions, strict=True
    ):
        row = rows[key]
        result = {"id": row[1], "distance": distance}
        result |= shown(row[1], row[2], row[3], prediction)
        results.append(result)
    return results
