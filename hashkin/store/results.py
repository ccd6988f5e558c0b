"""Fetching the ids, labels and metadata of a search's results.

They travel as one joined text, because a driver spends more on each row than the database does,
and SQLite's lets go of the interpreter's lock between rows.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Text, bindparam, cast, literal_column, select

from hashkin.store.collections import Collection
from hashkin.store.database import Database
from hashkin.store.schema import collections, items
from hashkin.store.sql import Among, Joined, Statement, in_chunks

if TYPE_CHECKING:
    from hashkin.store.async_connection import AsyncConnection

# Neither an id nor JSON can hold a control character.
_BREAK = "\x1f"
_break = literal_column(f"'{_BREAK}'", Text)
_fields = items.c.id + _break + items.c.labels + _break + items.c.metadata


def _with_state(*conditions: ColumnElement[bool]) -> Statement:
    joined = (
        select(Joined(cast(items.c.key, Text) + _break + _fields, _break))
        .where(items.c.collection == collections.c.id, Among(items.c.key, "keys"), *conditions)
        .scalar_subquery()
    )
    return Statement(
        select(collections.c.sequence, collections.c.active_model, joined).where(
            collections.c.name == bindparam("name"), collections.c.epoch == bindparam("epoch")
        )
    )


_WITH_STATE = _with_state()
# The sum keeps the planner from the index of changes.
_UNCHANGED = _with_state(items.c.changed + literal_column("0") <= bindparam("sequence"))

Rows = dict[int, tuple[str, str, str]]
"""By key: the id, and the labels and metadata as JSON."""


class Glimpse(NamedTuple):
    """Rows, and the state of the collection in which they were read."""

    sequence: int
    active_model: int | None
    rows: Rows


def fetch(connection: Connection, collection: Collection, keys: Sequence[int]) -> Rows:
    rows: Rows = {}
    for chunk in in_chunks(keys):
        ((_, _, joined),) = _WITH_STATE(connection, **_parameters(collection, chunk))
        rows |= _split(joined)
    return rows


def glimpse(database: Database, collection: Collection, keys: Sequence[int]) -> Glimpse | None:
    """One round trip, outside any transaction. None if the collection is gone."""
    return _glimpse(database.peek(_WITH_STATE, **_parameters(collection, keys)))


async def glimpse_over(
    line: "AsyncConnection", collection: Collection, keys: Sequence[int]
) -> Glimpse | None:
    """Without the rows that changed after this state. None too if the line declines."""
    parameters = _parameters(collection, keys)
    return _glimpse(await line.peek(_UNCHANGED, sequence=collection.sequence, **parameters))


def _glimpse(found: list[Any]) -> Glimpse | None:
    for sequence, active_model, joined in found:
        return Glimpse(sequence, active_model, _split(joined))
    return None


def _parameters(collection: Collection, keys: Sequence[int]) -> dict[str, Any]:
    return {"name": collection.name, "epoch": collection.epoch, "keys": keys}


def _split(joined: str | None) -> Rows:
    parts = joined.split(_BREAK) if joined else []
    fields = zip(parts[1::4], parts[2::4], parts[3::4], strict=True)
    return dict(zip(map(int, parts[::4]), fields, strict=True))
