"""Collections."""

from hashkin.engine import catalogue
from hashkin.store.collections import Collection

from .. import replies, requests
from ..access import Scope
from ..routing import Routes, Served
from .items import PathId

routes = Routes("collections")


def _shown(collection: Collection) -> replies.Collection:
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


@routes("GET /collections", Scope.READ, replies.Collections)
def list_collections(service: Served) -> object:
    """Every collection, by name."""
    found = catalogue.list_collections(service.engine)
    return replies.Collections(collections=list(map(_shown, found)))


@routes("PUT /collections/{name:path}", Scope.WRITE, replies.Collection)
def create_collection(service: Served, name: PathId, body: requests.CollectionRequest) -> object:
    """Create a collection, or set its recall. Another metric or length is a conflict."""
    collection = catalogue.create_collection(service.engine, name, body.metric, body.dimensions)
    if "recall" in body.model_fields_set:
        collection = catalogue.set_recall(service.engine, name, body.recall)
    return _shown(collection)


@routes("DELETE /collections/{name:path}", Scope.ADMIN, replies.Deleted)
def delete_collection(service: Served, name: PathId) -> object:
    """Delete a collection with its items, models and jobs."""
    return {"deleted": catalogue.delete_collection(service.engine, name)}
