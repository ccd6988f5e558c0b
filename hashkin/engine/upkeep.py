"""Background work: compaction, checking files, and clearing away what nothing needs."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from filelock import Timeout
from sqlalchemy import Connection

from hashkin.engine import leases
from hashkin.engine.core import Engine
from hashkin.engine.replica import Replica
from hashkin.errors import DamagedFileError, HashkinError, NotFoundError
from hashkin.store import collections, history, jobs, models, staging
from hashkin.store.collections import Collection

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_CLEARING_SECONDS = 10.0


class Upkeep:
    """Runs in every serving process. File locks and transactions keep them from colliding."""

    def __init__(self, engine: Engine) -> None:
        self.ready = threading.Event()
        """Set once every collection that existed at the start can be searched."""
        self._engine = engine
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)
        self._verified: set[str] = set()
        self._cleared: dict[tuple[str, str | None, int | None], float] = {}
        self._last_failure = ""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)  # whatever it is doing is safe to abandon

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._attempt(self.tick)
            self._stopping.wait(_TICK_SECONDS)

    def _attempt(self, work: Callable[..., object], *arguments: object) -> bool:
        try:
            work(*arguments)
        except (NotFoundError, Timeout):
            pass  # deleted meanwhile, or another process is at it
        except Exception as error:
            if str(error) != self._last_failure:
                expected = isinstance(error, HashkinError | OSError)
                logger.warning("upkeep failed: %s", error, exc_info=not expected)
            self._last_failure = str(error)
            return False
        return True

    def tick(self) -> None:
        present = _existing_collections(self._engine)
        named = [collection for collection in present if collection.name is not None]
        if not self.ready.is_set():
            for collection in named:
                self._attempt(self._load, collection.name)
            self.ready.set()
        self._attempt(leases.fail_orphaned_jobs, self._engine)
        for collection in named:
            self._attempt(self._keep_filed, collection)
        self._clear(present)

    def _load(self, name: str) -> None:
        with self._engine.snapshot(name):
            pass

    def _keep_filed(self, collection: Collection) -> None:
        replica = self._engine.replica(collection.name or "")
        if replica.epoch != collection.epoch:
            return
        filed = replica.filing.filed_counter(collection.active_model)
        due = replica.compaction_due(collection)
        if filed is None or collection.counter - filed > due:
            replica.filing.refresh(due, wait=False)
            filed = replica.filing.filed_counter(collection.active_model)
        view = replica.view
        if view and (view.version, view.filed_counter) != (collection.active_model, filed):
            replica.adopt_file()
        if replica.view and replica.epoch not in self._verified:
            _verify_vectors(replica)
            self._verified.add(replica.epoch)

    def _clear(self, present: list[Collection]) -> None:
        """Clear up after a deletion or a change of model at once, and otherwise now and then."""
        now, cleared = time.monotonic(), {}
        period = min(_CLEARING_SECONDS, self._engine.settings.history_seconds)
        for collection in present:
            state = collection.epoch, collection.name, collection.active_model
            cleared[state] = self._cleared.get(state, -period)
            if now - cleared[state] >= period and not self._stopping.is_set():
                self._attempt(clear_leftovers, self._engine, collection.id)
                cleared[state] = now
        self._cleared = cleared


def _existing_collections(engine: Engine) -> list[Collection]:
    """Also lets go of the memory and files of those that no longer exist."""
    # Listed first: a folder made after the database is read must not look abandoned.
    folders = list(engine.index_root.glob("*"))
    with engine.database.read() as connection:
        present = collections.every(connection)
    engine.forget_all_but({found.epoch for found in present if found.name is not None})
    epochs = {collection.epoch for collection in present}
    for folder in folders:
        if folder.name not in epochs:
            shutil.rmtree(folder, ignore_errors=True)
    return present


def _verify_vectors(replica: Replica) -> None:
    """A large vector file is not read at start-up, so its checksums are checked here."""
    try:
        if view := replica.view:
            replica.filing.folder.verify(view.index)
    except DamagedFileError as error:
        logger.warning("%s; rebuilding it from the database", error)
        with replica.filing.lock():
            replica.filing.folder.prune(keep=())
        replica.forget()


def clear_leftovers(engine: Engine, collection_id: int) -> None:
    """Remove a collection's ended imports, pruned models, old tombstones and old files."""
    with engine.database.read() as connection:
        collection = collections.with_id(connection, collection_id)
        imports = staging.of_collection(connection, collection_id)
        is_idle = jobs.open_job(connection, collection_id) is None
        unlisted = models.unlisted(connection, collection_id) if is_idle else []
    for import_id in (import_id for import_id, running in imports.items() if not running):
        _in_steps(engine, staging.discard_some, collection, import_id)
    for version in unlisted:
        _in_steps(engine, models.purge_some, collection, version)
    if collection.name is not None:
        _prune_history(engine, collection)
        with suppress(Timeout):
            _prune_files(engine, collection)
    elif not any(imports.values()):
        _in_steps(engine, collections.purge_some, collection)
        shutil.rmtree(engine.index_root / collection.epoch, ignore_errors=True)


def _in_steps(engine: Engine, step: Callable[..., bool], *arguments: object) -> None:
    """Repeat a bounded step, each time in its own transaction, until it has nothing to do."""
    more = True
    while more:
        with engine.database.write() as connection:
            more = step(connection, *arguments)


def _prune_history(engine: Engine, collection: Collection) -> None:
    """Drop tombstones that the file covers, once other replicas have had time to see them."""
    filed = engine.filing(collection).filed_counter(collection.active_model) or 0
    before = time.time() - engine.settings.history_seconds

    def prune_some(connection: Connection) -> bool:
        locked = collections.with_id(connection, collection.id, lock=True)
        through = history.prunable(connection, collection.id, filed, before)
        history.prune(connection, locked, through)
        collections.save(connection, locked)
        return through > 0

    with engine.database.read() as connection:
        any_due = history.prunable(connection, collection.id, filed, before) > 0
    if any_due:
        _in_steps(engine, prune_some)


def _prune_files(engine: Engine, collection: Collection) -> None:
    filing = engine.filing(collection)
    with filing.lock(wait=False), engine.database.read() as connection:
        active = collections.with_id(connection, collection.id).active_model
        # A running job may have written its model's file, and be about to switch to it.
        is_idle = jobs.open_job(connection, collection.id) is None
        if is_idle and filing.filed_counter(active) is not None:
            filing.folder.prune(keep=[active])
