"""Writing, reading and deleting items."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import AfterValidator, TypeAdapter

from hashkin.engine import checks, reading, writing
from hashkin.errors import InvalidInputError
from hashkin.filters import parse_filter
from hashkin.items import ItemBatch, ItemEdit, checked_id

from .. import replies, requests
from ..access import Scope
from ..parsing import parse_piece
from ..routing import InCollection, Routes, Served
from ..vectors import stacked

routes = Routes("items")

PathId = Annotated[str, AfterValidator(lambda value: checked_id(value, ""))]
_json_object = TypeAdapter(dict[str, Any]).validate_json


def labels_of(edit: requests.Edit) -> list[str] | None:
    labels: Any = edit.labels  # a list of strings once it has been checked
    return None if labels is None else list(labels)


@routes("POST /index", Scope.WRITE, replies.Indexed)
def index(service: Served, options: InCollection, body: requests.IndexRequest) -> object:
    """Add or update items, all or none. Labels and metadata that are left out are kept."""
    if not body.items:
        return {"indexed": 0, "created": False}
    engine, name, where = service.engine, options.collection, "items[{}].vector".format
    batch = ItemBatch(
        ids=[str(item.id) for item in body.items],
        vectors=stacked(engine, name, [item.vector for item in body.items], where),
        labels=[labels_of(item) for item in body.items],
        metadata=[item.metadata for item in body.items],
    )
    created = writing.write_items(engine, name, batch, metric=body.metric, where=where)
    return {"indexed": len(batch), "created": created}


@routes("POST /get", Scope.READ, replies.Items)
def get_items(service: Served, options: InCollection, body: requests.GetRequest) -> object:
    """Those of the items that exist."""
    ids = list(map(str, body.ids))
    return {"items": reading.get_items(service.engine, options.collection, ids, body.vector)}


@routes("GET /items", Scope.READ, replies.Page)
def list_items(service: Served, options: Annotated[requests.ListOptions, Query()]) -> object:
    """A page of items, in the order in which they were first added."""
    source = parse_piece(_json_object, options.filter.encode() or b"{}", "filter")
    filter_, after = parse_filter(source, service.settings), int(options.cursor or -1)
    page, last = reading.list_items(
        service.engine, options.collection, options.limit, after, filter_
    )
    return {"items": page, "next_cursor": None if last is None else str(last)}


@routes("GET /items/{id:path}", Scope.READ, replies.StoredItem)
def get_item(
    service: Served, options: Annotated[requests.ItemOptions, Query()], id: PathId
) -> object:
    """One item."""
    return _one_item(service, options.collection, id, options.vector)


@routes("PATCH /items/{id:path}", Scope.WRITE, replies.StoredItem)
def edit_item(service: Served, options: InCollection, id: PathId, body: requests.Edit) -> object:
    """Replace an item's labels, and merge keys into its metadata; null removes a key."""
    edit = ItemEdit(id, labels_of(body), body.metadata)
    writing.edit_items(service.engine, options.collection, [edit])
    return _one_item(service, options.collection, id, with_vector=False)


def _one_item(service: Served, name: str, item_id: str, with_vector: bool) -> object:
    found = reading.get_items(service.engine, name, [item_id], with_vector)
    if not found:
        raise checks.missing_item(item_id)
    return found[0]


@routes("POST /update", Scope.WRITE, replies.Updated)
def edit_items(service: Served, options: InCollection, body: requests.UpdateRequest) -> object:
    """PATCH for many items, all or none."""
    edits = [ItemEdit(str(item.id), labels_of(item), item.metadata) for item in body.items]
    writing.edit_items(service.engine, options.collection, edits)
    return {"updated": len(edits)}


@routes("DELETE /items/{id:path}", Scope.WRITE, replies.Deleted)
def delete_item(service: Served, options: InCollection, id: PathId) -> object:
    """Delete one item, if it exists."""
    return {"deleted": writing.delete_items(service.engine, options.collection, [id])}


@routes("POST /delete", Scope.WRITE, replies.Deleted)
def delete_items(service: Served, options: InCollection, body: requests.DeleteRequest) -> object:
    """Delete items by id or by filter."""
    if body.ids is not None:
        ids = list(map(str, body.ids))
        return {"deleted": writing.delete_items(service.engine, options.collection, ids)}
    filter_ = parse_filter(body.filter, service.settings)
    if filter_ is None:
        message = "filter is empty; to delete everything, delete the collection"
        raise InvalidInputError(message, code="invalid_filter")
    return {"deleted": writing.delete_matching(service.engine, options.collection, filter_)}


@routes("GET /labels/suggestions", Scope.READ, replies.Items)
def suggest_items(
    service: Served, options: Annotated[requests.SuggestionOptions, Query()]
) -> object:
    """The unlabelled items most worth labelling: uncertain, and unlike each other."""
    return {"items": reading.suggest_items(service.engine, options.collection, options.limit)}
