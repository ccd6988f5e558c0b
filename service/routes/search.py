"""Searching and encoding."""

from fastapi import APIRouter, Response

from hashkin import backend
from hashkin.api import requests
from hashkin.api.envelopes import Found, HexCodes, Nearest
from hashkin.api.replies import Result

from ..context import Served
from ..dependencies import READ, InCollection, Json
from ..responses import response_of

router = APIRouter(tags=["search"], dependencies=READ)


@router.post("/query", response_model=Found[Result])
async def query(
    service: Served, options: InCollection, body: Json[requests.QueryRequest]
) -> Response:
    """The items nearest to a vector, or to a stored item."""
    return response_of(await service.batcher.query(options.collection, body))


@router.post("/query/batch", response_model=Found[list[Result]])
async def query_batch(
    service: Served, options: InCollection, body: Json[requests.BatchQueryRequest]
) -> Response:
    """Several searches with the same options, from one model and one moment."""
    return await service.read(backend.query_batch, options.collection, body)


@router.post("/nearest", response_model=Nearest)
async def nearest(
    service: Served, options: InCollection, body: Json[requests.NearestRequest]
) -> Response:
    """The ids and distances of each vector's nearest items, and nothing else about them."""

    def as_lists(engine: backend.Engine) -> Nearest:
        ids, distances = backend.nearest(engine, options.collection, body)
        is_found = ids != ""
        return {
            "ids": [row[own].tolist() for row, own in zip(ids, is_found, strict=True)],
            "distances": [row[own].tolist() for row, own in zip(distances, is_found, strict=True)],
        }

    return await service.read(as_lists)


@router.post("/encode", response_model=HexCodes)
async def encode(
    service: Served, options: InCollection, body: Json[requests.EncodeRequest]
) -> Response:
    """The active model's codes, as hex in numpy.packbits order."""
    return await service.read(backend.encode, options.collection, body)
