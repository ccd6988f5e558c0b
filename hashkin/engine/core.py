"""A process's handle on the database and the data folder."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import Connection

from hashkin.api.checks import missing_collection
from hashkin.engine.index_store import IndexStore
from hashkin.engine.loaded_index import LoadedIndex, ReplacedError
from hashkin.engine.view import Snapshot, View
from hashkin.model import Model
from hashkin.settings import Settings
from hashkin.store import collections, models
from hashkin.store.collections import Collection
from hashkin.store.database import Database


class Engine:
    """Safe to share between threads. Any number of processes may use the same data."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database.of(settings)
        self.index_root = _index_root(settings, self.database)
        self.loaded: dict[str, LoadedIndex] = {}
        self._models: dict[str, tuple[int, Model]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.loaded.clear()
        self.database.close()

    def find(self, name: str) -> Collection | None:
        rows = self.database.read_once(collections.BY_NAME, name=name)
        return Collection(*rows[0]) if rows else None

    def collections(self) -> list[Collection]:
        """By name. Those that are being imported or removed have none."""
        with self.database.read() as connection:
            return collections.every(connection)

    def require(self, name: str) -> Collection:
        collection = self.find(name)
        if collection is None:
            raise missing_collection(name)
        return collection

    @contextmanager
    def locked(self, which: str | Collection) -> Iterator[tuple[Connection, Collection]]:
        """A write transaction, and the collection's row, locked. Changes to that are saved."""
        with self.database.write() as connection:
            if isinstance(which, str):
                collection = collections.require(connection, which, lock=True)
            else:
                collection = collections.again(connection, which, lock=True)
            yield connection, collection
            collections.save(connection, collection)

    def index_store(self, collection: Collection) -> IndexStore:
        return IndexStore(self.database, self.index_root, collection)

    def load(self, name: str) -> LoadedIndex:
        if (loaded := self.loaded.get(name)) is not None:
            return loaded
        loaded = LoadedIndex(self.database, self.index_root, self.require(name), self.settings)
        return self.loaded.setdefault(name, loaded)

    def view_in_hand(self, name: str) -> View | None:
        """The latest view, which the database may have left behind."""
        loaded = self.loaded.get(name)
        return None if loaded is None else loaded.view

    @contextmanager
    def snapshot(self, name: str) -> Iterator[Snapshot]:
        """One moment of a collection: its index, and a transaction that agrees with it."""
        with ExitStack() as stack:
            while True:
                try:
                    snapshot = stack.enter_context(self.load(name).snapshot())
                    break
                except ReplacedError:
                    self.loaded.pop(name, None)
            yield snapshot

    def active_model(self, collection: Collection) -> Model | None:
        """The model that the row names, for a writer, who needs no index."""
        version = collection.active_model
        if version is None:
            return None
        cached = self._models.get(collection.epoch)
        if cached is None or cached[0] != version:
            with self.database.read() as connection:
                cached = version, models.load(connection, collection.id, version)
            self._models[collection.epoch] = cached
        return cached[1]

    def forget_all_but(self, epochs: set[str]) -> None:
        """Release what is held for collections that have been deleted."""
        for name, loaded in list(self.loaded.items()):
            if loaded.epoch not in epochs:
                self.loaded.pop(name, None)
        for epoch in set(self._models) - epochs:
            self._models.pop(epoch, None)


def _index_root(settings: Settings, database: Database) -> Path:
    """Each database gets its own, since files that its database does not know are removed."""
    if settings.database_url is None:
        return settings.data / "indexes"
    root, former = (
        settings.data / f"indexes-{hashlib.sha256(address.encode()).hexdigest()[:12]}"
        for address in (database.address, database.former_address)
    )
    if not root.exists():
        with suppress(OSError):
            former.rename(root)
    return root
