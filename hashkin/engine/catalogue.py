"""Creating, listing and deleting collections."""

from hashkin.arrays import Metric
from hashkin.engine import checks
from hashkin.engine.core import Engine
from hashkin.errors import ConflictError
from hashkin.store import collections, jobs
from hashkin.store.collections import Collection


def create_collection(
    engine: Engine, name: str, metric: Metric | None, dimensions: int | None
) -> Collection:
    """Create it, or confirm that the existing one has these settings."""
    if dimensions is not None:
        checks.check_dimensions(dimensions, engine.settings, "a vector of these dimensions")
    with engine.database.write() as connection:
        collection, _ = collections.lock_or_create(connection, name, metric or "l2")
        checks.check_settings(collection, metric, None)
        if dimensions is not None and collection.dimensions not in (None, dimensions):
            raise ConflictError(
                f"this collection has {collection.dimensions} dimensions, not {dimensions}",
                code="wrong_dimensions",
            )
        collection.dimensions = dimensions or collection.dimensions
        collections.save(connection, collection)
    return collection


def set_recall(engine: Engine, name: str, recall: float | None) -> Collection:
    """The default for the collection's queries. None takes it away."""
    if recall is not None:
        checks.check_recall(recall)
    with engine.database.write() as connection:
        collection = collections.require(connection, name, lock=True)
        if collection.recall != recall:
            collection.recall = recall
            collection.stamp()  # so that every process reads the row again before it answers
            collections.save(connection, collection)
    return collection


def list_collections(engine: Engine) -> list[Collection]:
    with engine.database.read() as connection:
        return [found for found in collections.every(connection) if found.name is not None]


def delete_collection(engine: Engine, name: str) -> int:
    """Take its name away, at once. Maintenance then removes what it held. Returns 1, or 0."""
    with engine.database.write() as connection:
        collection = collections.find(connection, name, lock=True)
        if collection is None:
            return 0
        collection.name = None
        collections.save(connection, collection)
        if job := jobs.open_job(connection, collection.id):
            jobs.cancel(connection, job.id)
    return 1
