"""One process's index of one collection, caught up with the database before each use."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout
from sqlalchemy import Connection

from hashkin.engine.changes import changes_of, changes_since
from hashkin.engine.index_store import IndexStore, check_count, empty_index, log_rebuilding
from hashkin.engine.view import Snapshot, View
from hashkin.engine.watching import FileWatch
from hashkin.errors import DamagedFileError, NotFoundError
from hashkin.index import Changes, Stamp
from hashkin.model import Model
from hashkin.settings import Settings
from hashkin.store import collections, models
from hashkin.store.collections import Collection
from hashkin.store.database import Database
from hashkin.store.history import News

logger = logging.getLogger(__name__)

_DELTA_BYTES = 48 << 20
# Up to here a query waits for a new model's file. Past it, the old model answers meanwhile.
_ITEMS_FILED_WHILE_WAITING = 20_000
# A file just written can be overtaken by a compaction or a switch before it is opened.
_TRIES_AT_A_FILE = 3
FEW_CHANGES = 32
_BUSY_SECONDS = 0.05


class ReplacedError(NotFoundError):
    """The collection has been deleted, and its name may now be another's."""


class _Held(NamedTuple):
    view: View
    sequence: int
    """How far the view's index reaches."""
    files: FileWatch


class LoadedIndex:
    def __init__(
        self, database: Database, root: Path, collection: Collection, settings: Settings
    ) -> None:
        self.name = collection.name or ""
        self.epoch = collection.epoch
        self._index_store = IndexStore(database, root, collection)
        self._database = database
        self._settings = settings
        self._held: _Held | None = None
        self._advancing = threading.Lock()
        self._verified = False
        self._level_at = time.monotonic()
        self._no_writing_until = 0.0
        self._busy_until = 0.0

    @property
    def view(self) -> View | None:
        """The latest view, which the database may have left behind."""
        held = self._intact()
        return None if held is None else held.view

    @property
    def is_busy(self) -> bool:
        """Whether a write was seen a moment ago, so that the view is likely behind again."""
        return time.monotonic() < self._busy_until

    @contextmanager
    def snapshot_if_near(self) -> Iterator[Snapshot | None]:
        """As `snapshot`, but None if that means waiting, or more than a few changes' work."""
        with self._database.read() as connection:
            view = None
            if self._advancing.acquire(blocking=False):
                try:
                    view = self._advance_if_near(connection)
                finally:
                    self._advancing.release()
            yield Snapshot(connection, view) if view else None

    def view_after(self, view: View, news: News) -> View | None:
        """That view, moved on by what followed it. None where `snapshot_if_near` would be."""
        if not self._advancing.acquire(blocking=False):
            return None
        try:
            held, collection = self._intact(), news.collection
            if held is None or held.view is not view or not self._is_near(held, collection):
                return None
            changes = changes_of(collection, view.index.model, news.written, news.removed)
            return self._apply(changes, collection, held)
        finally:
            self._advancing.release()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """The collection as of now, with every write acknowledged so far."""
        for tried in range(_TRIES_AT_A_FILE + 1):
            with ExitStack() as transaction:
                if snapshot := self._catch_up(transaction, regardless=tried == _TRIES_AT_A_FILE):
                    yield snapshot
                    return
            self._refresh_file(self._settings.compact_after, wait=True)

    def maintain(self, collection: Collection) -> None:
        """Compact if it is due, take up a newer file, and check it. Queries go on meanwhile."""
        version = collection.active_model
        filed = self._index_store.stamp(version)
        backlog = self._backlog_allowed(collection, filed.sequence if filed else None)
        if not filed or collection.sequence - filed.sequence > backlog:
            self._refresh_file(backlog, wait=False)
            filed = self._index_store.stamp(version)
        if filed and not self._rests_on(filed) and not self._adopt_file():
            self._refresh_file(backlog, wait=False)
            self._adopt_file()
        self._verify_vectors()

    def _delta_limit(self, collection: Collection) -> int:
        """How many changes are held in memory before a query waits for compaction."""
        fitting = _DELTA_BYTES // (4 * (collection.dimensions or 1))
        return min(6 * self._settings.compact_after, fitting)

    def _backlog_allowed(self, collection: Collection, filed: int | None) -> int:
        """How many changes may be left out of the file."""
        if filed == collection.sequence:
            self._level_at = time.monotonic()
        # Another replica may prune tombstones, and a file that lacks them must be built anew.
        if time.monotonic() - self._level_at > self._settings.history_seconds / 2:
            return 0
        wanted = max(self._settings.compact_after, collection.item_count // 50)
        return min(wanted, self._delta_limit(collection) // 2)

    def _refresh_file(self, backlog: int, *, wait: bool) -> None:
        if (started := time.monotonic()) < self._no_writing_until:
            return
        try:
            self._index_store.refresh(backlog, wait=wait)
        except Timeout:
            raise
        except OSError as error:
            logger.error("the index file could not be written, so it is kept in memory: %s", error)
            self._no_writing_until = started + max(5, 10 * (time.monotonic() - started))
        else:
            if not backlog:
                self._level_at = started

    def _intact(self) -> _Held | None:
        held = self._held
        if held is not None and held.files.any_altered():
            self._verified = False
            return None
        return held

    def _rests_on(self, filed: Stamp) -> bool:
        held = self._intact()
        if held is None or held.files.any_replaced():
            return False
        return filed == Stamp(self.epoch, held.view.version, held.view.file_sequence, held.view.fit)

    def _adopt_file(self) -> bool:
        """Swap the delta for the file. False if the file is of no use."""
        with self._database.read() as connection:
            filed = self._from_file(connection, self._own_row(connection))
        if filed is None:
            return False
        with self._advancing, self._database.read() as connection:
            collection = self._own_row(connection)
            is_near = collection.sequence <= filed.sequence + self._delta_limit(collection)
            return (
                is_near
                and _fits(filed, collection)
                and filed.view.version == collection.active_model
                and self._advance(connection, collection, filed) is not None
            )

    def _verify_vectors(self) -> None:
        """A large vector file is not read when it is opened, so its checksums are checked here."""
        if (view := self.view) is None or self._verified:
            return
        try:
            self._index_store.verify(view.index)
            self._verified = True
        except DamagedFileError:
            with self._advancing:
                self._held = None

    def _catch_up(self, transaction: ExitStack, *, regardless: bool) -> Snapshot | None:
        """None if the file should be written first, unless told to go on regardless."""
        connection = transaction.enter_context(self._database.read())
        # The transaction's first read falls inside the lock, so no view is ever ahead of it.
        with self._advancing:
            collection = self._own_row(connection)
            start = self._start(connection, collection, regardless)
            view = start and self._advance(connection, collection, start)
            if regardless and not view:
                view = self._advance(
                    connection, collection, self._from_nothing(connection, collection)
                )
        if regardless and not view:
            raise DamagedFileError("the database's count of items is wrong: restore a backup")
        return Snapshot(connection, view) if view else None

    def _advance_if_near(self, connection: Connection) -> View | None:
        collection, held = collections.find(connection, self.name), self._intact()
        if collection is None or held is None or not self._is_near(held, collection):
            return None
        return self._advance(connection, collection, held)

    def _is_near(self, held: _Held, collection: Collection) -> bool:
        return (
            collection.epoch == self.epoch
            and collection.sequence <= held.sequence + FEW_CHANGES
            and self._serves(held, collection)
        )

    def _serves(self, held: _Held, collection: Collection) -> bool:
        """Whether it is of the active model, and its delta has room for the changes."""
        reach = max(held.sequence, held.view.file_sequence + self._delta_limit(collection))
        is_active = held.view.version == collection.active_model
        return is_active and _fits(held, collection) and collection.sequence <= reach

    def _advance(self, connection: Connection, collection: Collection, start: _Held) -> View | None:
        view = start.view
        changes = changes_since(
            connection, collection, start.sequence, view.version, view.index.model
        )
        return self._apply(changes, collection, start)

    def _apply(
        self, changes: Iterable[Changes], collection: Collection, start: _Held
    ) -> View | None:
        """None if the database's changes show the start to be of another history."""
        view, index = start.view, start.view.index
        for part in changes:
            index = index.changed(part)
            self._busy_until = time.monotonic() + _BUSY_SECONDS
        try:
            check_count(index, collection)
        except DamagedFileError as error:
            log_rebuilding(error)
            self._held = None
            with suppress(OSError):
                self._index_store.discard()
            return None
        view = replace(view, index=index, collection=collection)
        self._held = _Held(view, collection.sequence, start.files)
        return view

    def _own_row(self, connection: Connection) -> Collection:
        collection = collections.find(connection, self.name)
        if collection is None or collection.epoch != self.epoch:
            raise ReplacedError(self.name)
        return collection

    def _start(
        self, connection: Connection, collection: Collection, regardless: bool
    ) -> _Held | None:
        """The best place from which to apply the database's changes."""
        limit = self._delta_limit(collection)
        kept = self._intact()
        kept = kept if kept and _fits(kept, collection) else None
        current = kept if kept and kept.view.version == collection.active_model else None
        if current and self._serves(current, collection):
            return current
        filed = None
        sequence = self._index_store.file_sequence(collection.active_model)
        if sequence is not None and (
            collection.sequence <= sequence + limit or (regardless and not current)
        ):
            filed = self._from_file(connection, collection)
        trailing = kept and not current and collection.item_count > _ITEMS_FILED_WHILE_WAITING
        if not filed and kept and trailing and collection.sequence <= kept.sequence + limit:
            return kept
        return filed or (current if regardless else None)

    def _from_file(self, connection: Connection, collection: Collection) -> _Held | None:
        version, files = collection.active_model, FileWatch(self._index_store.folder.path)
        model = self._model(connection, collection)
        if (opened := self._index_store.open(connection, collection, version, model)) is None:
            return None
        if (held := self._held) and _fits(held, collection):
            opened = replace(opened, selections=held.view.selections.for_another_file())
        return _Held(opened, opened.file_sequence, files)

    def _from_nothing(self, connection: Connection, collection: Collection) -> _Held:
        index = empty_index(connection, collection, self._model(connection, collection))
        view = View(index, collection.active_model, collection, 0, collection.fit)
        return _Held(view, 0, FileWatch(self._index_store.folder.path))

    def _model(self, connection: Connection, collection: Collection) -> Model | None:
        if collection.active_model is None:
            return None
        if (held := self._held) is not None and held.view.version == collection.active_model:
            return held.view.index.model
        return models.load(connection, collection.id, collection.active_model)


def _fits(held: _Held, collection: Collection) -> bool:
    same_length = held.view.collection.dimensions == collection.dimensions
    return same_length and collection.leads_on_from(held.sequence)
