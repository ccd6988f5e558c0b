"""Searching and indexing with photographs, and what is kept of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hashkin import images
from hashkin.api import checks, requests
from hashkin.api.envelopes import Fingerprints, Found, Indexed, Row
from hashkin.api.packed import unpacked
from hashkin.backend.search import query_of, single_reply
from hashkin.engine import searching, writing
from hashkin.engine.core import Engine
from hashkin.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from hashkin.items import ItemBatch, Picture, checked_id
from hashkin.store import items


def query_image(engine: Engine, name: str, request: requests.ImageQueryRequest) -> Found[Row]:
    checks.check_count(request.files, "file", 1)
    embedder = engine.require(name).embedder
    if embedder is None:
        raise _no_embedder()
    vectors = _embedded(request.files, embedder)[0].vector[None]
    asked = query_of(engine, request.options, vectors, "the image's vector".format)
    return single_reply(searching.search(engine, name, asked))


def index_images(engine: Engine, name: str, request: requests.ImagesRequest) -> Indexed:
    """All or none. An id defaults to the file's name."""
    files = request.files
    checks.check_count(files, "file", engine.settings.max_images)
    given = [requests.ImageItem()] * len(files) if request.items is None else request.items
    if len(given) != len(files):
        raise InvalidInputError(f"there are {len(files)} files but {len(given)} items")
    ids = [
        item.id or checked_id(file_name, f"the name of file {position}")
        for position, (item, (file_name, _)) in enumerate(zip(given, files, strict=True))
    ]
    checks.check_distinct(ids)
    collection = engine.find(name)
    if collection is not None and collection.embedder is None and collection.item_count:
        raise _no_embedder()
    embedder = (collection and collection.embedder) or images.DEFAULT_MODEL
    embedded = _embedded(files, embedder)
    batch = ItemBatch(
        ids=ids,
        vectors=np.stack([image.vector for image in embedded]),
        labels=[unpacked(item.labels) for item in given],
        metadata=[unpacked(item.metadata) for item in given],
        pictures=[
            replace(image.picture, fingerprint=item.fingerprint)
            for image, item in zip(embedded, given, strict=True)
        ],
    )
    created = writing.write_items(engine, name, batch, embedder=embedder)
    return {"indexed": len(batch), "created": created}


def thumbnail(engine: Engine, name: str, request: requests.IdRequest) -> Picture:
    collection = engine.require(name)
    with engine.database.read() as connection:
        picture = items.picture_of(connection, collection.id, request.id)
    if picture is None:
        raise NotFoundError(f"there is no thumbnail of {request.id!r}", code="thumbnail_not_found")
    return picture


def fingerprints(engine: Engine, name: str, request: requests.PageRequest) -> Fingerprints:
    """A page of the items that were made from photographs, so that an import can resume."""
    collection, limit = engine.require(name), request.limit
    with engine.database.read() as connection:
        found = items.fingerprints(connection, collection.id, request.after, limit + 1)
    return {
        "fingerprints": {item_id: fingerprint for _, item_id, fingerprint in found[:limit]},
        "next_cursor": str(found[limit - 1][0]) if found[limit:] else None,
    }


def _embedded(files: Sequence[tuple[str, bytes]], embedder: str) -> list[images.Embedded]:
    try:
        outcomes = images.embed_images([contents for _, contents in files], embedder)
    except InvalidInputError as error:  # the model's fault, which the caller did not choose
        raise UnavailableError(error.message, code="embedder_unavailable") from error
    embedded = []
    for (name, _), outcome in zip(files, outcomes, strict=True):
        if isinstance(outcome, InvalidInputError):
            raise type(outcome)(f"{name!r:.200}: {outcome}", code=outcome.code)
        embedded.append(outcome)
    return embedded


def _no_embedder() -> ConflictError:
    message = "this collection was made from vectors, so it has no model to embed images with"
    return ConflictError(message, code="no_embedder")
