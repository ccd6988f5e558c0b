"""Keys that are scoped to collections."""

from fastapi import APIRouter, Response

from hashkin import backend
from hashkin.api.envelopes import Deleted, Keys
from hashkin.api.replies import NewKey
from hashkin.api.requests import IdRequest, KeyRequest, Name

from ..dependencies import ADMIN_OF_ALL, Json, NoOptions, ThisCall

router = APIRouter(prefix="/admin/keys", tags=["keys"], dependencies=ADMIN_OF_ALL)


@router.post("", response_model=NewKey)
async def create_key(call: ThisCall, _: NoOptions, body: Json[KeyRequest]) -> Response:
    """Make a key for some collections. It is shown this once."""
    return await call.write(backend.create_key, body)


@router.get("", response_model=Keys)
async def list_keys(call: ThisCall, _: NoOptions) -> Response:
    """Every scoped key, without its secret, oldest first."""
    return await call.read(backend.list_keys)


@router.delete("/{id}", response_model=Deleted)
async def delete_key(call: ThisCall, _: NoOptions, id: Name) -> Response:
    """Revoke a key. No worker takes it after the reply."""
    return await call.write(backend.delete_key, IdRequest(id=id))
