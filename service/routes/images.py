"""Searching and indexing with photographs, and their thumbnails."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anyio import lowlevel, to_thread
from fastapi import Request, Response
from pydantic import TypeAdapter
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.types import Message, Receive

from hashkin import images
from hashkin.engine import checks, reading, searching, writing
from hashkin.errors import ConflictError, InvalidInputError, LimitExceededError, UnavailableError
from hashkin.items import ItemBatch, checked_id

from .. import replies, requests
from ..access import Scope
from ..parsing import check_count, parse_piece, read_body
from ..replies import HttpError
from ..routing import InCollection, Routes, Served, Service, media_type
from .items import PathId, labels_of
from .search import query_of, single_reply

routes = Routes("images")

_image_items = TypeAdapter(list[requests.ImageItem]).validate_json
_PARSED_AT_ONCE = 64 << 10
_BINARY = {"type": "string", "format": "binary"}


@dataclass(frozen=True)
class _Upload:
    names: list[str]
    contents: list[bytes]
    json: bytes | None


def _multipart(file: dict[str, Any], json_part: str, meaning: str) -> dict[str, Any]:
    parts = {"file": file, json_part: {"type": "string", "description": meaning}}
    schema = {"type": "object", "required": ["file"], "properties": parts}
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    }


async def _read_upload(service: Service, request: Request, json_part: str, most: int) -> _Upload:
    if media_type(request) != "multipart/form-data":
        raise HttpError(415, "wrong_content_type", "send Content-Type: multipart/form-data")
    limit = service.settings.max_body_bytes
    body = await read_body(request, limit)
    await to_thread.run_sync(_check_parts, request.headers["content-type"], body, most)
    replayed = Request(request.scope, _replay(body))
    async with replayed.form(max_files=most + 2, max_fields=most + 2, max_part_size=limit) as form:
        if unknown := [name for name in form if name not in ("file", json_part)]:
            raise InvalidInputError(f"the part {unknown[0]!r:.80} is unknown", code="unknown_field")
        files = [part for part in form.getlist("file") if isinstance(part, UploadFile)]
        if not files or len(files) < len(form.getlist("file")):
            raise InvalidInputError("each image must be a part named file, with a file name")
        check_count(files, "file", most)
        if len(form.getlist(json_part)) > 1:
            raise InvalidInputError(f"the part {json_part} is given more than once")
        part = form.get(json_part)
        json = await part.read() if isinstance(part, UploadFile) else part and part.encode()
        names = [file.filename or "" for file in files]
        return _Upload(names, [await file.read() for file in files], json or None)


def _check_parts(content_type: str, body: bytes, most: int) -> None:
    """Starlette would quietly drop the last file of a body that was cut short."""
    boundary = b"\r\n--" + parse_options_header(content_type)[1].get(b"boundary", b"")
    if body.rfind(boundary + b"--") < 0:
        raise HttpError(400, "incomplete_body", "the multipart body lacks its closing boundary")
    if (count := body.count(boundary)) > most + 2:
        raise LimitExceededError(f"there are {count} parts; the limit is {most} named file")


def _replay(body: bytes) -> Receive:
    """The body again, a little at a time, so that other requests are served meanwhile."""
    stream = io.BytesIO(body)

    async def receive() -> Message:
        await lowlevel.checkpoint()
        part = stream.read(_PARSED_AT_ONCE)
        return {"type": "http.request", "body": part, "more_body": bool(part)}

    return receive


def _embedded(upload: _Upload, embedder: str) -> Sequence[images.Embedded]:
    try:
        outcomes = images.embed_images(upload.contents, embedder)
    except InvalidInputError as error:  # the model's fault, which the caller did not choose
        raise UnavailableError(error.message, code="embedder_unavailable") from error
    embedded = []
    for name, outcome in zip(upload.names, outcomes, strict=True):
        if isinstance(outcome, InvalidInputError):
            raise type(outcome)(f"{name!r:.200}: {outcome}", code=outcome.code)
        embedded.append(outcome)
    return embedded


def _no_embedder() -> ConflictError:
    message = "this collection was made from vectors, so it has no model to embed images with"
    return ConflictError(message, code="no_embedder")


@routes(
    "POST /query/image",
    Scope.READ,
    replies.Results,
    openapi_extra=_multipart(_BINARY, "options", "JSON: the options of POST /query."),
)
async def query_image(service: Served, options: InCollection, request: Request) -> Response:
    """The items nearest to a photograph, embedded by the collection's own image model."""
    upload = await _read_upload(service, request, "options", most=1)

    def respond() -> Response:
        validate = requests.SearchOptions.model_validate_json
        wanted = parse_piece(validate, upload.json or b"{}", "options")
        embedder = service.engine.require(options.collection).embedder
        if embedder is None:
            raise _no_embedder()
        vectors = _embedded(upload, embedder)[0].vector[None]
        query = query_of(wanted, vectors, "the image's vector".format, service.settings)
        return single_reply(searching.search(service.engine, options.collection, query))

    return await to_thread.run_sync(respond, limiter=service.embedders)


@routes(
    "POST /index/images",
    Scope.WRITE,
    replies.Indexed,
    openapi_extra=_multipart(
        {"type": "array", "items": _BINARY}, "items", "JSON: id, labels and metadata of each file."
    ),
)
async def index_images(service: Served, options: InCollection, request: Request) -> object:
    """Embed and store photographs, all or none. An id defaults to the file's name."""
    upload = await _read_upload(service, request, "items", service.settings.max_images)
    return await to_thread.run_sync(
        _index_upload, service, options.collection, upload, limiter=service.embedders
    )


def _index_upload(service: Service, name: str, upload: _Upload) -> object:
    items = [requests.ImageItem()] * len(upload.names)
    if upload.json is not None:
        items = parse_piece(_image_items, upload.json, "items")
    if len(items) != len(upload.names):
        raise InvalidInputError(f"there are {len(upload.names)} files but {len(items)} items")
    ids = [
        checked_id(item.id or file_name, f"the name of file {position}")
        for position, (item, file_name) in enumerate(zip(items, upload.names, strict=True))
    ]
    checks.check_distinct(ids)
    collection = service.engine.find(name)
    if collection is not None and collection.embedder is None and collection.item_count:
        raise _no_embedder()
    embedder = (collection and collection.embedder) or images.DEFAULT_MODEL
    embedded = _embedded(upload, embedder)
    batch = ItemBatch(
        ids=ids,
        vectors=np.stack([image.vector for image in embedded]),
        labels=[labels_of(item) for item in items],
        metadata=[item.metadata for item in items],
        pictures=[image.picture for image in embedded],
    )
    created = writing.write_items(service.engine, name, batch, embedder=embedder)
    return {"indexed": len(batch), "created": created}


@routes(
    "GET /thumbnails/{id:path}",
    Scope.READ,
    None,
    response_class=Response,
    responses={200: {"content": {"image/*": {"schema": _BINARY}}}},
)
def get_thumbnail(service: Served, options: InCollection, id: PathId) -> Response:
    """An item's picture, where one was stored."""
    picture = reading.get_picture(service.engine, options.collection, id)
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, max-age=60"}
    return Response(picture.thumbnail, headers=headers, media_type=picture.media_type)
