"""Creating, listing and deleting collections."""

from collections.abc import Sequence

from hashkin.api import checks, replies
from hashkin.api.envelopes import Collections, Deleted
from hashkin.api.requests import CollectionRequest
from hashkin.engine.core import Engine
from hashkin.errors import ConflictError
from hashkin.store import collections, jobs
from hashkin.store.collections import Collection

DEFAULT_COLLECTION = "default"


def is_unwritten_default(engine: Engine, name: str) -> bool:
    """The default collection reports as empty before its first write. Any other is a typo."""
    return name == DEFAULT_COLLECTION and engine.find(name) is None


def put_collection(engine: Engine, name: str, request: CollectionRequest) -> replies.Collection:
    """Create it, or confirm that the existing one has these settings. A recall is set anew."""
    dimensions, embedder = request.dimensions, request.embedder
    if dimensions is not None:
        checks.check_dimensions(dimensions, engine.settings, "a vector of these dimensions")
    with engine.database.write() as connection:
        metric = request.metric or checks.usual_metric(embedder)
        collection, _ = collections.lock_or_create(connection, name, metric)
        checks.check_settings(collection, request.metric, embedder)
        if dimensions is not None and collection.dimensions not in (None, dimensions):
            raise ConflictError(
                f"this collection has {collection.dimensions} dimensions, not {dimensions}",
                code="wrong_dimensions",
            )
        collection.dimensions = dimensions or collection.dimensions
        collection.embedder = embedder or collection.embedder
        if "recall" in request.model_fields_set and collection.recall != request.recall:
            collection.recall = request.recall
            collection.stamp()  # so that every process reads the row again before it answers
        collections.save(connection, collection)
    return described(collection)


def list_collections(engine: Engine, among: Sequence[str] | None = None) -> Collections:
    rows = engine.collections() if among is None else map(engine.find, sorted(among))
    return {"collections": [described(row) for row in rows if row and row.name]}


def delete_collection(engine: Engine, name: str) -> Deleted:
    """Take its name away, at once. Maintenance then removes what it held."""
    with engine.database.write() as connection:
        collection = collections.find(connection, name, lock=True)
        if collection is None:
            return {"deleted": 0}
        collection.name = None
        collections.save(connection, collection)
        if job := jobs.open_job(connection, collection.id):
            jobs.cancel(connection, job.id)
    return {"deleted": 1}


def described(collection: Collection) -> replies.Collection:
    return replies.Collection(
        name=collection.name or "",
        metric=collection.metric,
        dimensions=collection.dimensions,
        items=collection.item_count,
        labelled=collection.labelled_count,
        model=collection.active_model,
        embedder=collection.embedder,
        recall=collection.recall,
    )
