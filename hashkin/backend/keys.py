"""Keys that open some collections and no others."""

import hashlib
import secrets
import time
from dataclasses import asdict
from datetime import UTC, datetime

from hashkin.api import requests
from hashkin.api.envelopes import Deleted, Keys
from hashkin.api.replies import Key, NewKey
from hashkin.engine.core import Engine
from hashkin.store import keys

KEY_PREFIX = "hk_"
KEY_CACHE_SECONDS = 1.0
"""How long a server may go on believing in a key that it has looked up."""


def create_key(engine: Engine, request: requests.KeyRequest) -> NewKey:
    secret = KEY_PREFIX + secrets.token_urlsafe(32)
    key = Key(
        id=secrets.token_hex(8),
        scope=request.scope,
        collections=list(dict.fromkeys(request.collections)),
        name=request.name,
        created_at=datetime.now(UTC),
    )
    with engine.database.write() as connection:
        keys.add(connection, key, _digest(secret))
    return NewKey(**asdict(key), key=secret)


def list_keys(engine: Engine) -> Keys:
    with engine.database.read() as connection:
        return {"keys": keys.every(connection)}


def delete_key(engine: Engine, request: requests.IdRequest) -> Deleted:
    """Returns once no server takes the key any more."""
    with engine.database.write() as connection:
        deleted = keys.remove(connection, request.id)
    time.sleep(KEY_CACHE_SECONDS * deleted)
    return {"deleted": deleted}


def find_key(engine: Engine, secret: str) -> Key | None:
    with engine.database.read() as connection:
        return keys.with_digest(connection, _digest(secret))


def _digest(secret: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
