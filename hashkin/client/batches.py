"""Cutting one call into requests that the service's limits allow."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from hashkin.errors import HashkinError

P = TypeVar("P")
R = TypeVar("R")

# The service's default limits.
MOST_ITEMS = 10_000
MOST_IMAGES = 64
_MOST_QUERIES = 1_000
_MOST_RESULTS = 100_000

_POSITION = re.compile(r"\b(items|vectors|ids)\[(\d+)\]")


def most_queries(depth: int) -> int:
    """How many searches fit one request when each goes `depth` results deep."""
    return max(1, min(_MOST_QUERIES, _MOST_RESULTS // max(depth, 1)))


def encoded(values: Iterable[Any]) -> Iterator[msgspec.Raw]:
    """Each as JSON, whose length is known before it joins a request."""
    return (msgspec.Raw(msgspec.json.encode(value)) for value in values)


def split(
    pieces: Iterable[P], most: int, most_bytes: int, size: Callable[[Any], int] = len
) -> Iterator[list[P]]:
    """A piece larger than `most_bytes` goes alone."""
    batch: list[P] = []
    held = 0
    for piece in pieces:
        length = size(piece) + 1
        if batch and (len(batch) == most or held + length > most_bytes):
            yield batch
            batch, held = [], 0
        batch.append(piece)
        held += length
    if batch:
        yield batch


def send_each(
    batches: Iterable[list[P]], send: Callable[[list[P]], R], done: str | None = None
) -> Iterator[R]:
    """A failure names its place in the whole call, and what is `done` to the items before it."""
    start = 0
    for batch in batches:
        try:
            reply = send(batch)
        except HashkinError as error:
            _place_in_whole(error, start, done)
            raise
        start += len(batch)
        yield reply


def _place_in_whole(error: HashkinError, start: int, done: str | None) -> None:
    error.message = _POSITION.sub(lambda at: f"{at[1]}[{start + int(at[2])}]", error.message)
    if start and done:
        error.message += f" (the first {start} items were {done})"
    error.args = (error.message,)
