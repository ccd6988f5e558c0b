"""Fetching and listing items."""

from collections.abc import Sequence
from typing import Any

from orjson import Fragment
from pydantic import TypeAdapter, ValidationError

from hashkin.api import checks, requests
from hashkin.api.envelopes import Items, Page, Row
from hashkin.api.validation import explain
from hashkin.engine import selecting
from hashkin.engine.core import Engine
from hashkin.engine.view import Snapshot
from hashkin.filters import parse_filter
from hashkin.index.suggestions import suggest
from hashkin.store import items, slots, terms
from hashkin.store.items import Item

_json_object = TypeAdapter(dict[str, Any]).validate_json


def get(engine: Engine, name: str, request: requests.GetRequest) -> Items[Row]:
    """Those that exist, in the order asked for."""
    request.check_length(engine.settings)
    with engine.snapshot(name) as snapshot:
        found = items.with_ids(snapshot.connection, snapshot.collection.id, request.ids)
        stored = [found[item_id] for item_id in dict.fromkeys(request.ids) if item_id in found]
        return {"items": _rows(snapshot, stored, request.vector)}


def get_item(engine: Engine, name: str, request: requests.ItemRequest) -> Row:
    found = get(engine, name, requests.GetRequest(ids=[request.id], vector=request.vector))
    if not found["items"]:
        raise checks.missing_item(request.id)
    return found["items"][0]


def list_items(engine: Engine, name: str, request: requests.ListRequest) -> Page[Row]:
    """A page in the order of arrival."""
    try:
        filter_ = parse_filter(_json_object(request.filter or "{}"), engine.settings)
    except ValidationError as error:
        raise explain(error, "filter") from None
    limit, after = request.limit, request.after
    with engine.snapshot(name) as snapshot:
        connection, collection_id = snapshot.connection, snapshot.collection.id
        if filter_ is None:
            stored = items.after_key(connection, collection_id, after, limit + 1)
        else:
            keys = selecting.matching_keys(snapshot, filter_)
            stored = items.with_keys(connection, collection_id, keys[keys > after][: limit + 1])
        cursor = str(stored[limit - 1].key) if stored[limit:] else None
        return {"items": _rows(snapshot, stored[:limit], request.vector), "next_cursor": cursor}


def suggestions(engine: Engine, name: str, request: requests.SuggestionsRequest) -> Items[Row]:
    """The unlabelled items whose labels would teach the model most."""
    with engine.snapshot(name) as snapshot:
        connection, collection_id = snapshot.connection, snapshot.collection.id
        labelled = terms.labelled_keys(connection, collection_id)
        keys = suggest(snapshot.view.index, labelled, request.limit)
        return {"items": _rows(snapshot, items.with_keys(connection, collection_id, keys))}


def _rows(snapshot: Snapshot, stored: Sequence[Item], with_vectors: bool = False) -> list[Row]:
    keys = [item.key for item in stored]
    predictions = snapshot.view.predictions(keys)
    rows: list[Row] = [
        {
            "id": item.id,
            "labels": Fragment(item.labels),
            "predicted_label": predicted,
            "confidence": confidence,
            "metadata": Fragment(item.metadata),
        }
        for item, (predicted, confidence) in zip(stored, predictions, strict=True)
    ]
    if with_vectors and stored:
        vectors = slots.vectors_in(snapshot.connection, [item.slot for item in stored])
        for row, vector in zip(rows, vectors, strict=True):
            row["vector"] = vector
    return rows
