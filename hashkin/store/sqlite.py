"""A SQLite file: its connections, its writers' turns, its disk space, and what failures mean."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Connection

from hashkin.errors import (
    DamagedFileError,
    HashkinError,
    OutcomeUnknownError,
    StorageFullError,
    UnavailableError,
)
from hashkin.reserve import Reserve

_PAGE_BYTES = 8192
_PRAGMAS = (
    f"page_size = {_PAGE_BYTES}",
    "synchronous = FULL",
    "cache_size = -8192",
    f"journal_size_limit = {64 << 20}",
    "secure_delete = FAST",  # some builds would write every freed page to the log
)
_PAGES_A_STEP = 256

_Transaction = Callable[[], AbstractContextManager[Connection]]


class File:
    def __init__(self, path: Path, lock_wait_seconds: float) -> None:
        self.path = path
        self.reserve = Reserve(Path(f"{path}.reserve"))
        self._turnstile = FileLock(f"{path}.turn", lock_wait_seconds)

    def configure(self, connection: sqlite3.Connection, record: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    @contextmanager
    def turn(self, transaction: ExitStack) -> Iterator[None]:
        """SQLite's waiters poll, so back-to-back transactions would starve them.

        Whoever is next holds this lock while waiting, and the present writer must queue for it.
        On a full disk the transaction gets the reserve, and keeps its turn until that is back.
        """
        with ExitStack() as turn:
            try:
                turn.enter_context(self._turnstile.acquire(poll_interval=0.002))
            except Timeout:
                raise UnavailableError("the database is not available: it is locked") from None
            except OSError:
                pass  # no room for the lock's file, say; SQLite will tell what is wrong
            self.reserve.hold()
            if self.reserve.is_needed():
                self.reserve.release()
                turn.callback(self.reserve.hold)
                turn.callback(self.checkpoint)
                self.checkpoint()
                transaction.enter_context(turn.pop_all())
            yield

    @contextmanager
    def sparing_reserve(self, connection: Any) -> Iterator[None]:
        """Refuse a transaction that adds data, if the file would grow into the reserve."""
        pages, free = _pages(connection)
        yield
        pages_now, free_now = _pages(connection)
        if pages_now - pages > max(0, free_now - free):
            growth = pages_now * _PAGE_BYTES - self.path.stat().st_size
            if not self.reserve.outlasts(growth):
                raise StorageFullError("the disk is full: delete something, or make room on it")

    def checkpoint(self) -> None:
        """Empty the write-ahead log, which lets the file shrink too. It waits for nobody."""
        with suppress(sqlite3.Error), closing(sqlite3.connect(self.path, timeout=0)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def shrink(self, read: _Transaction, write: _Transaction, rewrite: bool) -> None:
        with read() as connection:
            pages, free = _pages(connection.connection)
            is_incremental = connection.exec_driver_sql("PRAGMA auto_vacuum").scalar()
        # A few free pages are better left for the next writes.
        kept = 0 if rewrite or self.reserve.is_needed() else max(_PAGES_A_STEP, pages // 10)
        if is_incremental and free > kept:
            steps = [f"PRAGMA incremental_vacuum({_PAGES_A_STEP})"] * (1 + free // _PAGES_A_STEP)
        elif rewrite and not is_incremental:  # it was made by 0.1 or 0.2
            steps = ["PRAGMA auto_vacuum = INCREMENTAL; VACUUM"]
        else:
            return
        for step in steps:
            with write() as connection:
                # This commits first, as VACUUM needs. `execute` would free a single page.
                connection.connection.executescript(step)
        self.checkpoint()


def _pages(connection: Any) -> tuple[int, int]:
    """How many the file has, and how many of those are free."""
    (pages,) = connection.execute("PRAGMA page_count").fetchone()
    (free,) = connection.execute("PRAGMA freelist_count").fetchone()
    return pages, free


def meaning(error: BaseException | None, *, committing: bool) -> HashkinError | None:
    name = getattr(error, "sqlite_errorname", "")
    if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
        return StorageFullError(f"the database could not be written: is the disk full? ({error})")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return DamagedFileError(f"the database file is damaged ({error}): restore a backup")
    if committing and name == "SQLITE_IOERR_FSYNC":
        return OutcomeUnknownError(f"the disk failed as the write was committed: {error}")
    if name.startswith(("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_READONLY")):
        return UnavailableError(f"the database is not available: {error}")
    return None
