"""One process's index of one collection, caught up with the database before each use."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from hashkin.engine.changes import changes_since
from hashkin.engine.filing import Filing, empty_index
from hashkin.engine.view import Snapshot, View
from hashkin.errors import NotFoundError
from hashkin.model import Model
from hashkin.store import collections, models
from hashkin.store.collections import Collection
from hashkin.store.database import Database

logger = logging.getLogger(__name__)

_TAIL_BYTES = 48 << 20
# Up to here a query waits for a new model's file. Past it, the old model answers meanwhile.
_ITEMS_FILED_WHILE_WAITING = 20_000


class ReplacedError(NotFoundError):
    """The collection has been deleted, and its name may now be another's."""


class _Start(NamedTuple):
    view: View
    counter: int
    """How far the view's index reaches."""


class Replica:
    def __init__(
        self, database: Database, root: Path, collection: Collection, compact_after: int
    ) -> None:
        self.name = collection.name or ""
        self.epoch = collection.epoch
        self.filing = Filing(database, root, collection)
        self.view: View | None = None
        """The latest view, which the database may have left behind."""
        self._database = database
        self._compact_after = compact_after
        self._advancing = threading.Lock()

    def tail_limit(self, collection: Collection) -> int:
        """How many changes are held in memory before a query waits for compaction."""
        return min(6 * self._compact_after, _TAIL_BYTES // (4 * (collection.dimensions or 1)))

    def compaction_due(self, collection: Collection) -> int:
        """How many changes are left out of the file before it is rewritten in the background."""
        wanted = max(self._compact_after, collection.item_count // 50)
        return min(wanted, self.tail_limit(collection) // 2)

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """The collection as of now, with every write acknowledged so far."""
        with ExitStack() as transaction:
            snapshot = self._catch_up(transaction, regardless=False)
            if snapshot is None:
                transaction.close()
                self._refresh_file()
                snapshot = self._catch_up(transaction, regardless=True)
            assert snapshot is not None
            yield snapshot

    def forget(self) -> None:
        with self._advancing:
            self.view = None

    def adopt_file(self) -> None:
        """Swap the tail for the file, if another has compacted or filed the active model."""
        with self._advancing, self._database.read() as connection:
            collection = self._own_row(connection)
            if (start := self._from_file(connection, collection)) is not None:
                self.view = self._applied(connection, collection, *start)

    def _refresh_file(self) -> None:
        try:
            self.filing.refresh(self._compact_after)
        except OSError as error:
            logger.error("the index file could not be written, so it is kept in memory: %s", error)

    def _catch_up(self, transaction: ExitStack, *, regardless: bool) -> Snapshot | None:
        """None if the file should be written first, unless told to go on regardless."""
        connection = transaction.enter_context(self._database.read())
        # The transaction's first read falls inside the lock, so no view is ever ahead of it.
        with self._advancing:
            collection = self._own_row(connection)
            start = self._start(connection, collection, regardless)
            if start is None:
                return None
            self.view = self._applied(connection, collection, *start)
            return Snapshot(connection, self.view)

    def _own_row(self, connection: Connection) -> Collection:
        collection = collections.find(connection, self.name)
        if collection is None or collection.epoch != self.epoch:
            raise ReplacedError(self.name)
        return collection

    def _start(
        self, connection: Connection, collection: Collection, regardless: bool
    ) -> _Start | None:
        """The best place from which to apply the database's changes."""
        limit = self.tail_limit(collection)
        kept = self._from_memory(collection)
        current = kept if kept and kept.view.version == collection.active_model else None
        if current and collection.counter <= max(
            current.counter, current.view.filed_counter + limit
        ):
            return current
        filed = self._from_file(connection, collection)
        if filed and collection.counter <= filed.counter + limit:
            return filed
        trailing = kept and not current and collection.item_count > _ITEMS_FILED_WHILE_WAITING
        if kept and trailing and collection.counter <= kept.counter + limit:
            return kept
        if not regardless:
            return None
        starts = [start for start in (filed, current) if start is not None]
        latest = max(starts, key=lambda start: start.counter, default=None)
        return latest or self._from_nothing(connection, collection)

    def _from_memory(self, collection: Collection) -> _Start | None:
        view = self.view
        if view is None or view.collection.dimensions != collection.dimensions:
            return None
        counter = view.collection.counter
        leads_here = collection.pruned_through <= counter <= collection.counter
        return _Start(view, counter) if leads_here else None

    def _from_file(self, connection: Connection, collection: Collection) -> _Start | None:
        version = collection.active_model
        if self.filing.filed_counter(version) is None:
            return None
        opened = self.filing.open(collection, version, self._model(connection, collection))
        if opened is None:
            return None
        index, counter = opened
        return _Start(View(index, version, collection, counter), counter)

    def _from_nothing(self, connection: Connection, collection: Collection) -> _Start:
        index = empty_index(collection, self._model(connection, collection))
        return _Start(View(index, collection.active_model, collection, 0), 0)

    def _model(self, connection: Connection, collection: Collection) -> Model | None:
        if collection.active_model is None:
            return None
        if self.view is not None and self.view.version == collection.active_model:
            return self.view.index.model
        return models.load(connection, collection.id, collection.active_model)

    @staticmethod
    def _applied(connection: Connection, collection: Collection, view: View, counter: int) -> View:
        index = view.index
        for changes in changes_since(connection, collection, counter, view.version, index.model):
            index = index.changed(changes)
        return replace(view, index=index, collection=collection)
