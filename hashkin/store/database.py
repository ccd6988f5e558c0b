"""Connections and transactions, and what the drivers' failures mean to a user."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from hashkin.errors import (
    DamagedFileError,
    HashkinError,
    InvalidInputError,
    StorageFullError,
    UnavailableError,
    import_extra,
)
from hashkin.settings import Settings
from hashkin.store import postgresql
from hashkin.store.sql import Statement
from hashkin.store.upgrade import upgrade

if TYPE_CHECKING:
    from hashkin.store.async_connection import AsyncConnection

_LOCK_WAIT_SECONDS = 60
# A writer that freezes, or whose machine is lost, must let go before others give up on it.
_BEGIN_WRITING = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; "
    f"SET LOCAL idle_in_transaction_session_timeout = '{_LOCK_WAIT_SECONDS // 2}s'"
)
_SQLITE_PRAGMAS = (
    "page_size = 8192",
    "synchronous = FULL",
    "cache_size = -8192",
    f"journal_size_limit = {64 << 20}",
)


class Database:
    """A pool of connections. The schema is brought up to date on first use."""

    def __init__(self, url: URL) -> None:
        self.is_local = url.get_backend_name() == "sqlite"
        self.address = f"{url.host}:{url.port}/{url.database}"
        self._engine = _sqlite_engine(url) if self.is_local else _postgresql_engine(url)
        self._driver_error: type[Exception] = self._engine.dialect.loaded_dbapi.Error
        self._upgraded = False
        self._upgrading = threading.Lock()
        self._turnstile = FileLock(f"{url.database}.turn") if self.is_local else None
        self._closing = ExitStack()

    @staticmethod
    def of(settings: Settings) -> "Database":
        if settings.database_url is None:
            return Database.in_file(settings.data / "hashkin.db")
        try:
            url = make_url(settings.database_url.get_secret_value())
        except (ArgumentError, ValueError):
            url = URL.create("unknown")
        if url.get_backend_name() in ("postgres", "postgresql"):
            return Database(url.set(drivername="postgresql+psycopg"))
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return Database.in_file(Path(url.database or ""))
        raise InvalidInputError(
            "the database URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE"
        )

    @staticmethod
    def in_file(path: Path) -> "Database":
        path.parent.mkdir(parents=True, exist_ok=True)
        return Database(URL.create("sqlite", database=str(path.absolute())))

    def close(self) -> None:
        self._closing.close()
        self._engine.dispose()

    def fail_fast(self) -> None:
        """From now on, raise within seconds if the server freezes. Batch work would rather wait."""
        if not self.is_local:
            from hashkin.store.watchdog import Watchdog

            self._engine.dispose()
            self._closing.callback(Watchdog(self._engine).stop)

    def async_connection(self) -> "AsyncConnection | None":
        """A new one, for an event loop. SQLite needs none, since its reads never wait."""
        if self.is_local:
            return None
        from hashkin.store.async_connection import AsyncConnection

        return AsyncConnection(self._engine)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees the data as it stands at its first statement."""
        begin = "BEGIN" if self.is_local else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self._translating(), self._begin(begin) as connection:
            yield connection
            if not self.is_local:
                connection.connection.commit()  # on a rollback, psycopg forgets what it prepared

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is durable once the block ends, and undone if it raises."""
        begin = "BEGIN IMMEDIATE" if self.is_local else _BEGIN_WRITING
        with self._translating(), ExitStack() as transaction:
            with self._in_turn():
                connection = transaction.enter_context(self._begin(begin))
            yield connection
            connection.connection.commit()

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """SQLite's waiters poll, so back-to-back transactions would starve them.

        Whoever is next holds this lock while waiting, and the present writer must queue for it.
        """
        with ExitStack() as turn:
            try:
                if self._turnstile is not None:
                    turn.enter_context(self._turnstile.acquire(_LOCK_WAIT_SECONDS, 0.002))
            except Timeout:
                raise UnavailableError("the database is not available: it is locked") from None
            except OSError:
                pass  # no room for the lock's file, say; SQLite will tell what is wrong
            yield

    def read_once(self, statement: Statement, **values: Any) -> list[Any]:
        """The rows of one statement, which is a snapshot by itself, in one round trip."""
        if self._upgraded:
            try:
                return self._run_alone(statement, values)
            except self._driver_error:
                pass  # a transaction reconnects, or says what is wrong
        with self.read() as connection:
            return statement(connection, **values)

    def _run_alone(self, statement: Statement, values: dict[str, Any]) -> list[Any]:
        pooled = self._engine.raw_connection()
        try:
            cursor = pooled.cursor()
            if not self.is_local and postgresql.plans_are_due(pooled.info):
                cursor.execute(postgresql.RENEW_PLANS)
            cursor.execute(*statement.bind(self._engine.dialect, values))
            return list(cursor.fetchall())
        except self._driver_error:
            pooled.invalidate()
            raise
        finally:
            pooled.close()

    @contextmanager
    def _begin(self, command: str) -> Iterator[Connection]:
        if not self._upgraded:
            with self._upgrading:
                upgrade(self._engine)
                self._upgraded = True
        with self._engine.connect() as connection:
            try:
                if not self.is_local and postgresql.plans_are_due(connection.info):
                    # Before BEGIN, or it would fix the moment that the transaction sees.
                    connection.exec_driver_sql(postgresql.RENEW_PLANS)
                connection.exec_driver_sql(command)
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                # The server restarted while this connection lay in the pool.
                connection.rollback()
                connection.exec_driver_sql(command)
            try:
                yield connection
            except self._driver_error as error:
                if connection.dialect.is_disconnect(error, connection.connection, None):  # type: ignore[arg-type]
                    connection.invalidate()
                raise

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._driver_error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            meaning = _sqlite_meaning(cause) if self.is_local else postgresql.meaning(cause)
            if meaning is None:
                raise
            raise meaning from error


def _engine(url: URL, **options: Any) -> Engine:
    # Neither driver's own transactions are the ones needed, so Database says BEGIN itself.
    return create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        pool_size=8,
        max_overflow=-1,
        pool_use_lifo=True,
        hide_parameters=True,
        **options,
    )


def _sqlite_engine(url: URL) -> Engine:
    engine = _engine(url, paramstyle="named", connect_args={"timeout": _LOCK_WAIT_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    import_extra("psycopg", "postgres")
    engine = _engine(url.set(query=postgresql.URL_DEFAULTS | dict(url.query)))

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        connection.execute(postgresql.setup(_LOCK_WAIT_SECONDS))
        connection.commit()

    return engine


def _sqlite_meaning(error: BaseException | None) -> HashkinError | None:
    name = getattr(error, "sqlite_errorname", "")
    if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
        return StorageFullError(f"the database could not be written: is the disk full? ({error})")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return DamagedFileError(f"the database file is damaged ({error}): restore a backup")
    if name.startswith(("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_READONLY")):
        return UnavailableError(f"the database is not available: {error}")
    return None
