"""Collections."""

from fastapi import APIRouter, Response

from hashkin import backend
from hashkin.api.envelopes import Collections, Deleted
from hashkin.api.replies import Collection
from hashkin.api.requests import CollectionRequest, Name

from ..context import Served
from ..dependencies import ADMIN, READ, WRITE, Json, NoOptions

router = APIRouter(tags=["collections"])


@router.get("/collections", dependencies=READ, response_model=Collections)
async def list_collections(service: Served, _: NoOptions) -> Response:
    """Every collection, by name."""
    return await service.read(backend.list_collections)


@router.put("/collections/{name:path}", dependencies=WRITE, response_model=Collection)
async def create_collection(
    service: Served, _: NoOptions, name: Name, body: Json[CollectionRequest]
) -> Response:
    """Create a collection, or set its recall. Another metric, length or embedder is a conflict."""
    return await service.write(backend.put_collection, name, body)


@router.delete("/collections/{name:path}", dependencies=ADMIN, response_model=Deleted)
async def delete_collection(service: Served, _: NoOptions, name: Name) -> Response:
    """Delete a collection with its items, models and jobs."""
    return await service.write(backend.delete_collection, name)
