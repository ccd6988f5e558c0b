"""The JSON objects in which the service wraps what the client returns."""

from typing import NotRequired, TypedDict

from hashkin.client.replies import Collection, Item, Job, Model, Result


class Indexed(TypedDict):
    indexed: int


class Updated(TypedDict):
    updated: int


class Deleted(TypedDict):
    deleted: int


class Items(TypedDict):
    items: list[Item]


class Page(Items):
    next_cursor: str | None


class Found(TypedDict):
    results: list[Result]
    model: int | None
    fit: NotRequired[int]


class FoundForEach(TypedDict):
    results: list[list[Result]]
    model: int | None
    fit: NotRequired[int]


class HexCodes(TypedDict):
    codes: list[str]
    bits: int
    model: int


class Collections(TypedDict):
    collections: list[Collection]


class Jobs(TypedDict):
    jobs: list[Job]


class Models(TypedDict):
    models: list[Model]
