"""Keeps a collection's index files in step with the database."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock
from sqlalchemy import Connection

from hashkin.engine.changes import changes_since
from hashkin.engine.view import Snapshot, View
from hashkin.errors import DamagedFileError
from hashkin.index import Index, IndexFolder, Stamp
from hashkin.index.vectors import Vectors
from hashkin.model import Model
from hashkin.store import collections, models
from hashkin.store.collections import Collection
from hashkin.store.database import Database

logger = logging.getLogger(__name__)


def empty_index(collection: Collection, model: Model | None) -> Index:
    vectors = np.empty((0, collection.dimensions or 1), np.float32)
    encoding = None if model is None else model.encode(vectors)
    return Index.build(collection.metric, np.empty(0, np.int64), Vectors(vectors), model, encoding)


class Filing:
    """One collection's folder. Anyone may read it; writing takes the folder's lock."""

    def __init__(self, database: Database, root: Path, collection: Collection) -> None:
        self._database = database
        self._collection_id = collection.id
        self._epoch = collection.epoch
        self._path = root / collection.epoch
        self.folder = IndexFolder(self._path)

    def lock(self, *, wait: bool = True) -> FileLock:
        self._path.mkdir(parents=True, exist_ok=True)
        return FileLock(self._path / "lock", timeout=-1 if wait else 0)

    def filed_counter(self, version: int | None) -> int | None:
        """How far this model's file reaches, if there is one."""
        try:
            stamp = self.folder.stamp(version)
        except DamagedFileError:
            return None
        return None if stamp is None else stamp.counter

    def open(
        self, collection: Collection, version: int | None, model: Model | None
    ) -> tuple[Index, int] | None:
        """The file's index and counter, if the database's history leads on from there."""
        try:
            opened = self.folder.open(self._epoch, version, model)
        except DamagedFileError as error:
            logger.warning("%s; rebuilding it from the database", error)
            return None
        if opened is None:
            return None
        index, stamp = opened
        if index.dimensions != (collection.dimensions or 1):
            return None  # written before the first vector settled the length
        fits = collection.pruned_through <= stamp.counter <= collection.counter
        return (index, stamp.counter) if fits else None

    @contextmanager
    def filed(self) -> Iterator[Snapshot]:
        """Bring the active model's file up to date, and yield it with the moment that it holds."""
        # The lock comes first, so that no file can be newer than the transaction.
        with self.lock(), self._database.read() as connection:
            collection = collections.with_id(connection, self._collection_id)
            yield Snapshot(connection, self._write(connection, collection, collection.active_model))

    def refresh(self, backlog: int = 0, *, wait: bool = True) -> None:
        """See to it that the active model has a sound file, at most `backlog` changes behind."""
        with self.lock(wait=wait), self._database.read() as connection:
            collection = collections.with_id(connection, self._collection_id)
            self._write(connection, collection, collection.active_model, backlog)

    def prepare(self, version: int) -> None:
        """Write the file of a model that is about to become active."""
        with self.lock(), self._database.read() as connection:
            self._write(connection, collections.with_id(connection, self._collection_id), version)

    def keep(self, index: Index, version: int, counter: int) -> None:
        """Write an index that is already in memory."""
        with self.lock():
            self.folder.write(Stamp(self._epoch, version, counter), index)

    def _write(
        self, connection: Connection, collection: Collection, version: int | None, backlog: int = 0
    ) -> View:
        model = None if version is None else models.load(connection, collection.id, version)
        opened = self.open(collection, version, model)
        index, counter = opened or (empty_index(collection, model), 0)
        if opened is None or collection.counter - counter > backlog:
            changes = changes_since(connection, collection, counter, version, model)
            counter = collection.counter
            index = self.folder.write(Stamp(self._epoch, version, counter), index, changes)
        return View(index, version, collection, counter)
