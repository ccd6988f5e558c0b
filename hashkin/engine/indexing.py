"""Fitting a collection's index, and fitting it anew once the collection has grown or drifted."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

from sqlalchemy import Connection

from hashkin.engine.core import Engine
from hashkin.engine.view import View
from hashkin.errors import HashkinError
from hashkin.index import fitting
from hashkin.index.fit import dump_fit
from hashkin.progress import Progress, silent, within
from hashkin.store import collections, fits
from hashkin.store.collections import Collection

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


class AbandonedError(Exception):
    """The lease is another process's, or this one is stopping."""


def is_due(view: View) -> bool:
    """Whether the collection needs a new fit. A view that trails the stored one cannot tell."""
    collection = view.collection
    changes = collection.sequence - (collection.fit_sequence or 0)
    return view.fit == collection.fit and fitting.is_due(view.index, changes)


def is_pending(view: View) -> bool:
    """Whether a fit is yet to be made, or to be taken up by this process."""
    return view.fit != view.collection.fit or is_due(view)


def complete(engine: Engine, collection: Collection, progress: Progress = silent) -> None:
    """Bring the index file up to date, with a new fit if one is due, whoever makes it."""
    progress("indexing", 0)
    while not refit(engine, collection, progress):
        progress("waiting for the index", 0)
        while _is_leased(engine, collection):
            time.sleep(_POLL_SECONDS)


def refit(engine: Engine, collection: Collection, progress: Progress = silent) -> bool:
    """Give the index file the stored fit, or make and store a new one if that is due.

    False if one is due and another process holds the lease.
    """
    if _is_leased(engine, collection):
        return False
    index_store = engine.index_store(collection)
    if not is_due(view := index_store.with_stored_fit(progress)):
        return True
    try:
        with _Lease(engine, collection) as lease:
            if lease.collection.fit != view.fit:
                return False  # another has just made one
            _fit_and_store(engine, view, lease, progress)
    except AbandonedError:
        return False
    return True


def _fit_and_store(engine: Engine, view: View, lease: "_Lease", progress: Progress) -> None:
    collection, started = view.collection, time.monotonic()
    index_store = engine.index_store(collection)
    index_store.verify(view.index)  # what is learnt from it goes into the database
    version = (collection.fit or 0) + 1
    index = fitting.fitted(view.index, version, within(progress, 0, 0.9), index_store.folder.path)
    assert index.fit is not None
    body = dump_fit(index.fit)

    def store() -> None:
        with lease.held() as (connection, locked):
            fits.replace(connection, locked, body, collection.sequence)
            collections.save(connection, locked)

    progress("writing the index", 0.9)
    index_store.adopt(replace(view, index=index, fit=version), store)
    seconds = time.monotonic() - started
    logger.info(
        "fit %d of %r took %.1f s for %d items", version, collection.name, seconds, len(index)
    )


def _is_leased(engine: Engine, collection: Collection) -> bool:
    with engine.database.read() as connection:
        return fits.is_leased(connection, collection.id)


class _Lease:
    """Renewed by a thread of its own, since one step of a fit can outlast it."""

    def __init__(self, engine: Engine, collection: Collection) -> None:
        self.collection = collection
        """The row as it stood when the lease was taken."""
        self._database = engine.database
        self._seconds = engine.settings.lease_seconds
        self._holder = secrets.token_hex(16)
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._keep, name="fit-lease", daemon=True)

    def __enter__(self) -> Self:
        with self._locked() as (connection, self.collection):
            if not fits.take_lease(connection, self.collection.id, self._holder, self._seconds):
                raise AbandonedError
        self._renewer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._renewer.join()
        # If this fails, the lease runs out.
        with suppress(HashkinError, OSError), self._locked() as (connection, collection):
            fits.end_lease(connection, collection.id, self._holder)

    @contextmanager
    def held(self) -> Iterator[tuple[Connection, Collection]]:
        """A transaction that has first proved that the lease is still this one's."""
        with self._locked() as (connection, collection):
            if not fits.renew_lease(connection, collection.id, self._holder, self._seconds):
                raise AbandonedError
            yield connection, collection

    def _keep(self) -> None:
        while not self._ended.wait(self._seconds / 4):
            with suppress(AbandonedError, HashkinError, OSError), self.held():
                pass

    @contextmanager
    def _locked(self) -> Iterator[tuple[Connection, Collection]]:
        with self._database.write() as connection:
            yield connection, collections.again(connection, self.collection, lock=True)
