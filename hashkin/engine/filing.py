"""Keeps a collection's index files in step with the database."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock
from sqlalchemy import Connection

from hashkin.engine.changes import agrees_with_history, changes_since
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


def check_count(index: Index, collection: Collection) -> None:
    if len(index) != collection.item_count:
        raise DamagedFileError(
            f"the index has {len(index)} items where the database has {collection.item_count}"
        )


def log_rebuilding(reason: object) -> None:
    logger.warning("%s; rebuilding it from the database", reason)


class Filing:
    """One collection's folder. Anyone may read it; writing takes the folder's lock."""

    def __init__(self, database: Database, root: Path, collection: Collection) -> None:
        self._database = database
        self._collection = collection
        self.folder = IndexFolder(root / collection.epoch)

    def lock(self, *, wait: bool = True) -> FileLock:
        self.folder.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder.path / "lock", timeout=-1 if wait else 0)

    def filed_counter(self, version: int | None) -> int | None:
        """How far this model's file reaches, if there is one."""
        try:
            stamp = self.folder.stamp(version)
        except (DamagedFileError, OSError):
            return None
        return None if stamp is None else stamp.counter

    def open(
        self,
        connection: Connection,
        collection: Collection,
        version: int | None,
        model: Model | None,
    ) -> tuple[Index, int] | None:
        """The file's index and counter, if the database's history leads on from there."""
        try:
            opened = self.folder.open(collection.epoch, version, model)
        except (DamagedFileError, OSError) as error:
            log_rebuilding(error)
            return None
        if opened is None:
            return None
        index, counter = opened[0], opened[1].counter
        # The length differs if the file was written before the first vector settled it.
        if index.dimensions != (collection.dimensions or 1):
            return None
        if not collection.leads_on_from(counter):
            return None
        if not agrees_with_history(connection, collection, counter, version, index):
            log_rebuilding("the index file does not agree with the stored items")
            return None
        return index, counter

    @contextmanager
    def filed(self, *, with_model: bool) -> Iterator[Snapshot]:
        """Bring the active model's file or the plain one up to date, and yield that moment."""
        with self._writing() as (connection, collection):
            version = collection.active_model if with_model else None
            yield Snapshot(connection, self._write(connection, collection, version))

    def refresh(self, backlog: int = 0, *, wait: bool = True) -> None:
        """See to it that the active model has a sound file, at most `backlog` changes behind."""
        with self._writing(wait=wait) as (connection, collection):
            self._write(connection, collection, collection.active_model, backlog)

    def prepare(self, version: int, backlog: int = 0) -> None:
        """The same for a model that is about to become active."""
        with self._writing() as (connection, collection):
            self._write(connection, collection, version, backlog)

    def keep(self, index: Index, version: int, counter: int) -> None:
        """Write an index that is already in memory."""
        with self.lock():
            self.folder.write(Stamp(self._collection.epoch, version, counter), index)

    def discard(self) -> None:
        with self.lock():
            self.folder.prune(keep=())

    @contextmanager
    def _writing(self, *, wait: bool = True) -> Iterator[tuple[Connection, Collection]]:
        # The lock comes first, so that no file can be newer than the transaction.
        with self.lock(wait=wait), self._database.read() as connection:
            yield connection, collections.again(connection, self._collection)

    def _write(
        self, connection: Connection, collection: Collection, version: int | None, backlog: int = 0
    ) -> View:
        model = None if version is None else models.load(connection, collection.id, version)

        def written(start: Index, counter: int) -> View:
            changes = changes_since(connection, collection, counter, version, model)
            stamp = Stamp(collection.epoch, version, collection.counter)
            index = self.folder.write(stamp, start, changes)
            check_count(index, collection)
            return View(index, version, collection, collection.counter)

        if opened := self.open(connection, collection, version, model):
            index, counter = opened
            if collection.counter - counter <= backlog:
                return View(index, version, collection, counter)
            try:
                return written(index, counter)
            except DamagedFileError as error:
                log_rebuilding(error)
        return written(empty_index(collection, model), 0)
