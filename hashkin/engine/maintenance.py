"""A process's background threads: loading, compacting, fitting, checking and cleaning up."""

import logging
import threading
import time
from collections.abc import Callable

from filelock import Timeout

from hashkin.engine import cleanup, indexing, workers
from hashkin.engine.core import Engine
from hashkin.errors import DamagedFileError, HashkinError, NotFoundError, UnavailableError
from hashkin.index.fitting import MIN_ITEMS
from hashkin.store.collections import Collection

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_CLEARING_SECONDS = 10.0
_RETRY_FIT_SECONDS = 30.0


class Maintenance:
    """Runs in every serving process. File locks and transactions keep them from colliding."""

    def __init__(self, engine: Engine, *, loads_all: bool = True) -> None:
        """Without `loads_all`, it looks after only those collections that the process uses."""
        self.ready = threading.Event()
        """Set once every collection that existed at the start can be searched."""
        self._engine = engine
        self._loads_all = loads_all
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="maintenance", daemon=True)
        self._cleared: dict[tuple[str, str | None, int | None], float] = {}
        self._fitting: threading.Thread | None = None
        self._no_fit_until: dict[str, float] = {}
        self._well_fitted: dict[str, tuple[int, int | None, int | None]] = {}
        """By epoch, the sequence number, fit and model at which nothing was pending."""
        self._failures: set[str] = set()
        self._earlier_failures: set[str] = set()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._thread, self._fitting:
            # The garbage collector may call this in any thread.
            if thread and thread is not threading.current_thread():
                thread.join(timeout=5)  # whatever it is doing is safe to abandon

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._attempt(self.tick)
            except UnavailableError as error:
                self._report(error)
            self._earlier_failures, self._failures = self._failures, set()
            self._stopping.wait(_TICK_SECONDS)

    def _attempt(self, work: Callable[..., object], *arguments: object) -> None:
        """One collection's trouble must not hold up the others. The database's ends the tick."""
        try:
            work(*arguments)
        except (NotFoundError, Timeout):
            pass  # deleted meanwhile, or another process is at it
        except UnavailableError:
            raise
        except Exception as error:
            self._report(error)

    def _report(self, error: Exception) -> None:
        if str(error) not in self._failures | self._earlier_failures:
            expected = isinstance(error, HashkinError | OSError)
            logger.warning("maintenance failed: %s", error, exc_info=not expected)
        self._failures.add(str(error))

    def tick(self) -> None:
        present = cleanup.drop_deleted(self._engine)
        named = [collection for collection in present if collection.name is not None]
        if not self._loads_all:
            named = [collection for collection in named if collection.name in self._engine.loaded]
        if not self.ready.is_set():
            for collection in named:
                self._attempt(self._load, collection.name)
            self.ready.set()
        for collection in named:
            self._attempt(self._maintain, collection)
            self._attempt(self._start_fit_if_due, collection)
        self._attempt(workers.recover_orphaned_jobs, self._engine)
        self._clear(present)

    def _load(self, name: str) -> None:
        with self._engine.snapshot(name):
            pass

    def _maintain(self, collection: Collection) -> None:
        loaded = self._engine.load(collection.name or "")
        if loaded.epoch == collection.epoch:
            loaded.maintain(collection)

    def _start_fit_if_due(self, collection: Collection) -> None:
        """A fit takes long, so it has a thread of its own. A process makes one at a time."""
        state = collection.sequence, collection.fit, collection.active_model
        if (
            (collection.fit is None and collection.item_count < MIN_ITEMS)
            or self._well_fitted.get(collection.epoch) == state
            or time.monotonic() < self._no_fit_until.get(collection.epoch, 0)
            or (self._fitting and self._fitting.is_alive())
        ):
            return
        with self._engine.snapshot(collection.name or "") as snapshot:
            view = snapshot.view
        if indexing.is_pending(view):
            self._fitting = threading.Thread(None, self._fit, "fit", [view.collection], daemon=True)
            self._fitting.start()
        else:
            self._well_fitted[collection.epoch] = view.collection.sequence, view.fit, view.version

    def _fit(self, collection: Collection) -> None:
        def unless_stopping(_stage: str, _done: float) -> None:
            if self._stopping.is_set():
                raise indexing.AbandonedError

        try:
            indexing.refit(self._engine, collection, unless_stopping)
        except (NotFoundError, DamagedFileError, indexing.AbandonedError):
            pass  # deleted meanwhile, being rebuilt, or stopping
        except Exception as error:
            self._no_fit_until[collection.epoch] = time.monotonic() + _RETRY_FIT_SECONDS
            self._report(error)

    def _clear(self, present: list[Collection]) -> None:
        """Clear up after a deletion or a change of model at once, and otherwise now and then."""
        now, cleared = time.monotonic(), {}
        period = min(_CLEARING_SECONDS, self._engine.settings.history_seconds)
        for collection in present:
            state = collection.epoch, collection.name, collection.active_model
            cleared[state] = self._cleared.get(state, -period)
            if now - cleared[state] >= period and not self._stopping.is_set():
                self._attempt(cleanup.clear_leftovers, self._engine, collection.id)
                cleared[state] = now
        self._cleared = cleared
