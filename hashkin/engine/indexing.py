"""Fitting a collection's index, and fitting it anew once the collection has grown or drifted."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from hashkin.engine.core import Engine
from hashkin.engine.view import View
from hashkin.errors import DamagedFileError, HashkinError
from hashkin.index import fitting
from hashkin.index.fit import dump_fit
from hashkin.progress import Progress, silent, within
from hashkin.store import collections, fits
from hashkin.store.collections import Collection

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


class AbandonedError(Exception):
    """The lease went to another process, or this one is stopping."""


def is_due(view: View) -> bool:
    """Whether the collection needs a new fit. A view that trails the stored one cannot tell."""
    collection = view.collection
    changes = collection.counter - (collection.fit_counter or 0)
    return view.fit == collection.fit and fitting.is_due(view.index, changes)


def is_pending(view: View) -> bool:
    """Whether a fit is yet to be made, or to be taken up by this process."""
    return view.fit != view.collection.fit or is_due(view)


def complete(engine: Engine, collection: Collection, progress: Progress = silent) -> None:
    """Bring the index file up to date, with a new fit if one is due, whoever makes it."""
    progress("indexing", 0)
    while not refit_if_due(engine, collection, progress):
        progress("waiting for the index", 0)
        while _is_leased(engine, collection):
            time.sleep(_POLL_SECONDS)


def refit_if_due(engine: Engine, collection: Collection, progress: Progress) -> bool:
    """As `refit`, but it takes no lease where there is nothing to do."""
    return not is_due(_filed(engine, collection)) or refit(engine, collection, progress)


def refit(engine: Engine, collection: Collection, progress: Progress = silent) -> bool:
    """Make and store a fit, if one is still due. False if another process holds the lease."""
    lease = _Lease(engine, collection)
    if _is_leased(engine, collection) or not lease.take():
        return False

    def renewing(stage: str, done: float) -> None:
        lease.keep()
        progress(stage, done)

    try:
        if is_due(view := _filed(engine, collection)):
            _fit_and_store(engine, view, lease, renewing)
    except AbandonedError:
        return False
    finally:
        lease.end()
    return True


def _fit_and_store(engine: Engine, view: View, lease: "_Lease", progress: Progress) -> None:
    collection, started = view.collection, time.monotonic()
    filing = engine.filing(collection)
    try:
        filing.folder.verify(view.index)  # what is learnt from it goes into the database
    except DamagedFileError:
        filing.discard()
        raise
    version = (collection.fit or 0) + 1
    index = fitting.fitted(view.index, version, within(progress, 0, 0.9), filing.folder.path)
    assert index.fit is not None
    body = dump_fit(index.fit)

    def store() -> None:
        with lease.held() as (connection, locked):
            fits.replace(connection, locked, body, collection.counter)
            collections.save(connection, locked)

    progress("writing the index", 0.9)
    filing.adopt(index, view.version, collection.counter, store)
    seconds = time.monotonic() - started
    logger.info(
        "fit %d of %r took %.1f s for %d items", version, collection.name, seconds, len(index)
    )


def _filed(engine: Engine, collection: Collection) -> View:
    with engine.filing(collection).filed(with_model=True) as snapshot:
        return snapshot.view


def _is_leased(engine: Engine, collection: Collection) -> bool:
    with engine.database.read() as connection:
        return fits.is_leased(connection, collection.id)


class _Lease:
    def __init__(self, engine: Engine, collection: Collection) -> None:
        self._database = engine.database
        self._collection = collection
        self._seconds = engine.settings.lease_seconds
        self._holder = secrets.token_hex(16)
        self._renewed_at = time.monotonic()

    def take(self) -> bool:
        with self._locked() as (connection, collection):
            return fits.take_lease(connection, collection.id, self._holder, self._seconds)

    def keep(self) -> None:
        if time.monotonic() - self._renewed_at > self._seconds / 4:
            with self.held():
                self._renewed_at = time.monotonic()

    @contextmanager
    def held(self) -> Iterator[tuple[Connection, Collection]]:
        """A transaction that has first proved that the lease is still this one's."""
        with self._locked() as (connection, collection):
            if not fits.renew_lease(connection, collection.id, self._holder, self._seconds):
                raise AbandonedError
            yield connection, collection

    def end(self) -> None:
        # Otherwise it runs out.
        with suppress(HashkinError, OSError), self._locked() as (connection, collection):
            fits.end_lease(connection, collection.id, self._holder)

    @contextmanager
    def _locked(self) -> Iterator[tuple[Connection, Collection]]:
        with self._database.write() as connection:
            yield connection, collections.again(connection, self._collection, lock=True)
