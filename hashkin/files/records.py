"""Gathering the rows of a text file, which come one at a time, into blocks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hashkin.errors import InvalidInputError
from hashkin.files.source import Array, Block, rows_per_batch


class Record(NamedTuple):
    number: int
    vector: Array
    id: object
    labels: object
    metadata: object
    done: float


def in_blocks(records: Iterable[Record], unit: str) -> Iterator[Block]:
    """`unit` is what the format calls a row."""
    held: list[Record] = []
    dimensions = 0
    for record in records:
        dimensions = dimensions or len(record.vector)
        check_length(len(record.vector), dimensions, f"{unit} {record.number}")
        held.append(record)
        if len(held) == rows_per_batch(dimensions):
            yield _block(held)
            held = []
    if held:
        yield _block(held)


def check_length(length: int, dimensions: int, where: str) -> None:
    if not length:
        raise InvalidInputError(f"{where}: the vector is missing or empty")
    if length != dimensions:
        raise InvalidInputError(
            f"{where}: the vector has {length:,} numbers; the first has {dimensions:,}",
            code="wrong_dimensions",
        )


def _block(records: list[Record]) -> Block:
    numbers, vectors, ids, labels, metadata, done = zip(*records, strict=True)
    return Block(numbers, np.stack(vectors), ids, labels, metadata, done[-1])
