"""Whether input fits a collection and the limits."""

from collections.abc import Callable, Sequence

import orjson

from hashkin.arrays import Floats, Metric
from hashkin.errors import ConflictError, InvalidInputError, LimitExceededError, NotFoundError
from hashkin.items import Metadata, check_vectors
from hashkin.settings import Settings
from hashkin.store.collections import Collection

LEAST_RECALL, MOST_RECALL = 0.5, 0.999

Where = Callable[[int], str]
"""Names the vector or item in a given row, for a message."""


def wrong_dimensions(where: str, given: int, expected: int) -> InvalidInputError:
    message = f"{where} has {given} numbers; this collection has {expected}"
    return InvalidInputError(message, code="wrong_dimensions")


def missing_item(item_id: str) -> NotFoundError:
    return NotFoundError(f"there is no item {item_id!r}", code="item_not_found")


def check_dimensions(dimensions: int, limits: Settings, where: str) -> None:
    if dimensions == 0:
        raise InvalidInputError(f"{where} is empty", code="wrong_dimensions")
    if dimensions > limits.max_dimensions:
        raise LimitExceededError(
            f"{where} has {dimensions} numbers; the limit is {limits.max_dimensions}"
        )


def check_fit(vectors: Floats, collection: Collection, where: Where) -> None:
    if collection.dimensions not in (None, vectors.shape[1]):
        raise wrong_dimensions(where(0), vectors.shape[1], collection.dimensions or 0)
    check_vectors(vectors, collection.metric, where)


def check_recall(recall: float) -> None:
    if not LEAST_RECALL <= recall <= MOST_RECALL:
        raise InvalidInputError(
            f"recall must be from {LEAST_RECALL} to {MOST_RECALL}, not {recall}"
        )


def check_settings(collection: Collection, metric: Metric | None, embedder: str | None) -> None:
    if metric not in (None, collection.metric):
        raise ConflictError(
            f"this collection's metric is {collection.metric}, not {metric}", code="wrong_metric"
        )
    if embedder is not None and collection.embedder not in (None, embedder):
        raise ConflictError(
            f"this collection's images were embedded by {collection.embedder}, not {embedder}",
            code="wrong_embedder",
        )


def limited_json(value: Metadata | Sequence[str], limits: Settings, what: str, item_id: str) -> str:
    """An item's labels or metadata as JSON."""
    encoded = orjson.dumps(value)
    if len(encoded) > limits.max_metadata_bytes:
        raise LimitExceededError(
            f"item {item_id!r} has {len(encoded)} bytes of {what}; "
            f"the limit is {limits.max_metadata_bytes}"
        )
    return encoded.decode()


def check_distinct(ids: list[str]) -> None:
    seen = set()
    for item_id in ids:
        if item_id in seen:
            raise repeated_id(item_id)
        seen.add(item_id)


def repeated_id(item_id: str) -> InvalidInputError:
    return InvalidInputError(f"the id {item_id!r} is given more than once", code="duplicate_id")
