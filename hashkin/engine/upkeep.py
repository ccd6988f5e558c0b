"""A serving process's background thread: loading, compacting, checking and clearing away."""

import logging
import threading
import time
from collections.abc import Callable

from filelock import Timeout

from hashkin.engine import clearing, leases
from hashkin.engine.core import Engine
from hashkin.errors import HashkinError, NotFoundError, UnavailableError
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
        self._cleared: dict[tuple[str, str | None, int | None], float] = {}
        self._failures: set[str] = set()
        self._earlier_failures: set[str] = set()

    def start(self) -> None:
        self._engine.database.fail_fast()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)  # whatever it is doing is safe to abandon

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
            logger.warning("upkeep failed: %s", error, exc_info=not expected)
        self._failures.add(str(error))

    def tick(self) -> None:
        present = clearing.drop_deleted(self._engine)
        named = [collection for collection in present if collection.name is not None]
        if not self.ready.is_set():
            for collection in named:
                self._attempt(self._load, collection.name)
            self.ready.set()
        for collection in named:
            self._attempt(self._maintain, collection)
        self._attempt(leases.fail_orphaned_jobs, self._engine)
        self._clear(present)

    def _load(self, name: str) -> None:
        with self._engine.snapshot(name):
            pass

    def _maintain(self, collection: Collection) -> None:
        replica = self._engine.replica(collection.name or "")
        if replica.epoch == collection.epoch:
            replica.maintain(collection)

    def _clear(self, present: list[Collection]) -> None:
        """Clear up after a deletion or a change of model at once, and otherwise now and then."""
        now, cleared = time.monotonic(), {}
        period = min(_CLEARING_SECONDS, self._engine.settings.history_seconds)
        for collection in present:
            state = collection.epoch, collection.name, collection.active_model
            cleared[state] = self._cleared.get(state, -period)
            if now - cleared[state] >= period and not self._stopping.is_set():
                self._attempt(clearing.clear_leftovers, self._engine, collection.id)
                cleared[state] = now
        self._cleared = cleared
