"""Fitting a collection's index, and fitting it anew once the collection has grown or drifted."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from hashkin.engine.core import Engine
from hashkin.engine.leases import renewing
from hashkin.engine.view import View
from hashkin.errors import HashkinError
from hashkin.index import fitting
from hashkin.index.fit import dump_fit
from hashkin.progress import Progress, silent, within
from hashkin.store import fits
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

    False if another process holds the lease, or has just stored a fit.
    """
    if _is_leased(engine, collection):
        return False
    if not is_due(view := engine.index_store(collection).with_stored_fit(progress)):
        return True
    holder, seconds = secrets.token_hex(16), engine.settings.lease_seconds

    @contextmanager
    def holding_lease() -> Iterator[tuple[Connection, Collection]]:
        with engine.locked(collection) as (connection, row):
            if not fits.renew_lease(connection, row.id, holder, seconds):
                raise AbandonedError
            yield connection, row

    def store(body: bytes) -> None:
        with holding_lease() as (connection, row):
            fits.replace(connection, row, body, view.collection.sequence)

    with engine.locked(collection) as (connection, row):
        if row.fit != view.fit or not fits.take_lease(connection, row.id, holder, seconds):
            return False
    try:
        with renewing(holding_lease, seconds):
            _fit(engine, view, store, progress)
    except AbandonedError:
        return False
    finally:
        # If this fails, the lease runs out.
        with suppress(HashkinError, OSError), engine.locked(collection) as (connection, row):
            fits.end_lease(connection, row.id, holder)
    return True


def _fit(engine: Engine, view: View, store: Callable[[bytes], None], progress: Progress) -> None:
    collection, started = view.collection, time.monotonic()
    files = engine.index_store(collection)
    version = (collection.fit or 0) + 1
    index = fitting.fitted(view.index, version, within(progress, 0, 0.9), files.folder.path)
    assert index.fit is not None
    index.contents.base.verify_vectors()  # calibration searched them unchecked
    progress("writing the index", 0.9)
    files.adopt(replace(view, index=index, fit=version), partial(store, dump_fit(index.fit)))
    seconds = time.monotonic() - started
    logger.info(
        "fit %d of %r took %.1f s for %d items", version, collection.name, seconds, len(index)
    )


def _is_leased(engine: Engine, collection: Collection) -> bool:
    with engine.database.read() as connection:
        return fits.is_leased(connection, collection.id)
