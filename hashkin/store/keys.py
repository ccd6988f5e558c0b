"""Keys that are scoped to collections. Only a digest of each is stored."""

from datetime import UTC, datetime

import orjson
from sqlalchemy import ColumnElement, Connection, delete, insert, select

from hashkin.api.replies import Key
from hashkin.store.schema import api_keys


def add(connection: Connection, key: Key, digest: str) -> None:
    collections, created_at = orjson.dumps(key.collections).decode(), key.created_at.timestamp()
    row = key.id, digest, key.scope, collections, key.name, created_at
    connection.execute(insert(api_keys).values(row))


def every(connection: Connection, *conditions: ColumnElement[bool]) -> list[Key]:
    return [
        Key(
            id=row.id,
            scope=row.scope,
            collections=orjson.loads(row.collections),
            name=row.name,
            created_at=datetime.fromtimestamp(row.created_at, UTC),
        )
        for row in connection.execute(select(api_keys).where(*conditions).order_by("created_at"))
    ]


def with_digest(connection: Connection, digest: str) -> Key | None:
    return next(iter(every(connection, api_keys.c.digest == digest)), None)


def remove(connection: Connection, key_id: str) -> int:
    return connection.execute(delete(api_keys).where(api_keys.c.id == key_id)).rowcount
