"""Answering queries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from orjson import Fragment

from hashkin.arrays import Bytes, Floats, Integers
from hashkin.engine import checks, selecting
from hashkin.engine.checks import Where
from hashkin.engine.core import Engine
from hashkin.engine.reading import Shown
from hashkin.engine.view import Snapshot, View
from hashkin.errors import ConflictError, InvalidInputError
from hashkin.filters import Filter
from hashkin.index import Hits, Search, Selection
from hashkin.store import items, results
from hashkin.store.results import Rows


@dataclass(slots=True)
class Query:
    """One or more searches with the same options: by vectors, or by stored items' ids."""

    subjects: Floats | list[str]
    search: Search
    filter: Filter | None = None
    model: int | None = None
    """Answer with this model, or fail."""
    where: Where = "vectors[{}]".format
    fit: int | None = None
    """Answer with this fit of the index, or fail."""

    def __post_init__(self) -> None:
        if self.search.max_distance is not None and self.search.mode not in ("similar", "exact"):
            raise InvalidInputError(
                "max_distance needs mode similar or exact: "
                f"the scale of mode {self.search.mode} changes with each model"
            )
        if self.search.recall is None:
            return
        checks.check_recall(self.search.recall)
        if self.search.candidates is not None:
            raise InvalidInputError("give recall or candidates, not both")
        if self.search.mode not in ("similar", "semantic"):
            raise InvalidInputError(
                f"recall needs mode similar or semantic, not {self.search.mode}"
            )


class Answer(NamedTuple):
    results: list[list[Shown]]
    model: int | None
    fit: int | None

    def reply(self, *, single: bool) -> dict[str, object]:
        """As users see it. Until the index has a fit, none is named."""
        reply: dict[str, object] = {"results": self.results[0] if single else self.results}
        reply["model"] = self.model
        if self.fit is not None:
            reply["fit"] = self.fit
        return reply


def search(engine: Engine, name: str, query: Query) -> Answer:
    with engine.snapshot(name) as snapshot:
        hits = hits_in(snapshot, query)
        rows = results.fetch(snapshot.connection, snapshot.collection, list(set(keys_of(hits))))
    return answer(snapshot.view, hits, rows)


def encode(engine: Engine, name: str, vectors: Floats) -> tuple[Bytes, int, int]:
    """The active model's codes of these vectors, its number of bits, and its version."""
    collection = engine.require(name)
    model = engine.active_model(collection)
    if model is None or collection.active_model is None:
        raise ConflictError("there are no codes before a model is trained", code="no_model")
    checks.check_fit(vectors, collection, "vectors[{}]".format)
    return model.encode(vectors).codes, model.bits, collection.active_model


def hits_in(snapshot: Snapshot, query: Query) -> list[Hits]:
    vectors, excluded = _subjects(snapshot, query)
    allowed = selecting.selection(snapshot, query.filter) if query.filter else None
    return hits_among(snapshot.view, query, vectors, allowed, excluded)


def _subjects(snapshot: Snapshot, query: Query) -> tuple[Floats, Integers | None]:
    """The vectors to search with, and the item that each must leave out."""
    if not isinstance(query.subjects, list):
        return query.subjects, None
    found = items.with_ids(snapshot.connection, snapshot.collection.id, query.subjects)
    if unknown := [item_id for item_id in query.subjects if item_id not in found]:
        raise checks.missing_item(unknown[0])
    keys = np.array([found[item_id].key for item_id in query.subjects], np.int64)
    return snapshot.view.index.vectors_of(keys), keys


def hits_among(
    view: View, query: Query, vectors: Floats, allowed: Selection | None, excluded: Integers | None
) -> list[Hits]:
    if query.model not in (None, view.version):
        raise ConflictError(
            f"model {query.model} was asked for, but {view.version or 'none'} is in use",
            code="model_changed",
        )
    if query.fit not in (None, view.fit):
        raise ConflictError(
            f"fit {query.fit} of the index was asked for, but {view.fit or 'none'} is in use",
            code="fit_changed",
        )
    checks.check_fit(vectors, view.collection, query.where)
    if view.collection.dimensions is None:
        vectors = vectors[:, :1]  # nothing is stored, and the empty index has one dimension
    return view.index.search(vectors, view.settled(query.search), allowed, excluded)


def keys_of(hits: Iterable[Hits]) -> list[int]:
    return [key for own in hits for key in own.keys.tolist()]


def answer(view: View, hits: Sequence[Hits], rows: Rows) -> Answer:
    return Answer([_results(view, own, rows) for own in hits], view.version, view.fit)


def _results(view: View, hits: Hits, rows: Rows) -> list[Shown]:
    found = map(rows.__getitem__, hits.keys.tolist())
    predictions = view.named(hits.predicted, hits.confidence)
    return [
        {
            "id": item_id,
            "distance": distance,
            "labels": Fragment(labels),
            "predicted_label": predicted,
            "confidence": confidence,
            "metadata": Fragment(metadata),
        }
        for (item_id, labels, metadata), distance, (predicted, confidence) in zip(
            found, hits.distances.tolist(), predictions, strict=True
        )
    ]
