"""What replies hold. These classes document them; orjson writes them from plain dictionaries."""

from datetime import datetime
from typing import Any

import orjson
from fastapi import Response
from pydantic import BaseModel, ConfigDict

from hashkin.arrays import Metric
from hashkin.errors import HashkinError
from hashkin.store.jobs import State

_RETRY_AFTER_SECONDS = "1"


def json_response(
    content: object, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, headers, "application/json")


class HttpError(HashkinError):
    """A refusal that only has a meaning in HTTP."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message, code=code)
        self.status = status


def error_response(error: HashkinError, headers: dict[str, str] | None = None) -> Response:
    headers = dict(headers or {})
    if error.status == 503:
        headers["Retry-After"] = _RETRY_AFTER_SECONDS
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    message = error.message.encode(errors="replace").decode()
    return json_response({"error": {"code": error.code, "message": message}}, error.status, headers)


class Reply(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Fault(Reply):
    code: str
    message: str


class Failure(Reply):
    error: Fault


class _Described(BaseModel):
    id: str
    labels: list[str]
    predicted_label: str | None
    confidence: float | None
    metadata: dict[str, Any]


class StoredItem(_Described):
    vector: list[float] | None = None


class Items(Reply):
    items: list[StoredItem]


class Page(Items):
    next_cursor: str | None


class Result(_Described):
    distance: float


class _Answered(BaseModel):
    model: int | None
    fit: int | None = None


class Results(_Answered):
    results: list[Result]


class BatchResults(_Answered):
    results: list[list[Result]]


class Codes(Reply):
    codes: list[str]
    bits: int
    model: int


class Indexed(Reply):
    indexed: int
    created: bool


class Updated(Reply):
    updated: int


class Deleted(Reply):
    deleted: int


class Collection(Reply):
    name: str
    metric: Metric
    dimensions: int | None
    items: int
    labelled: int
    model: int | None
    embedder: str | None
    recall: float | None


class Collections(Reply):
    collections: list[Collection]


class Job(Reply):
    id: str
    state: State
    stage: str | None
    progress: float
    model: int | None
    activated: bool | None
    reason: str | None
    error: str | None
    created_at: datetime
    finished_at: datetime | None


class Jobs(Reply):
    jobs: list[Job]


class Model(Reply):
    version: int
    method: str
    active: bool
    metrics: dict[str, Any]
    tables: int
    bits: int
    code_bits: int
    seed: int
    params: dict[str, Any]
    items: int
    labelled: int
    created_at: datetime
    training_seconds: float


class Models(Reply):
    models: list[Model]


class Stats(Reply):
    collection: str
    items: int
    labelled: int
    labels: dict[str, int] = {}
    dimensions: int | None = None
    metric: Metric | None = None
    embedder: str | None = None
    thumbnails: bool = False
    model: int | None = None
    method: str | None = None
    bits: int | None = None
    candidates: dict[str, int] | None = None
    partitions: int | None = None
    fit: int | None = None
    indexing: bool
    recall: float | None = None
    kernel: str
    trainers: int
    advice: list[str]


class Health(Reply):
    status: str
