"""Noticing a PostgreSQL server that has stopped answering without closing its connections.

No timeout on statements can tell a frozen server from a slow statement, and TCP keepalives are
answered by its kernel. So when a connection has been in use for a while, the watchdog tries to open
another. If that times out, it cuts every connection, and refuses new ones until the server is back.
"""

import socket
import threading
import time
from collections.abc import Callable
from typing import Any

import psycopg
from sqlalchemy import Dialect, Engine, event
from sqlalchemy.exc import DontWrapMixin
from sqlalchemy.pool import ConnectionPoolEntry

from hashkin.errors import UnavailableError
from hashkin.store import postgresql

_PATIENCE_SECONDS = 1.0
_LOOK_SECONDS = 0.25


class _SilenceError(DontWrapMixin, UnavailableError):
    """SQLAlchemy wraps other errors that arise when a statement reconnects."""


class Watchdog:
    """Watches the connections that the engine opens from now on."""

    def __init__(self, engine: Engine) -> None:
        self._sockets: dict[ConnectionPoolEntry, socket.socket] = {}
        self._busy_since: dict[ConnectionPoolEntry, float] = {}
        self._cutting = threading.Lock()
        self._silent = False
        self._stopping = threading.Event()
        arguments, options = engine.dialect.create_connect_args(engine.url)
        self._open: Callable[[], Any] = lambda: psycopg.connect(*arguments, **options)
        event.listen(engine, "do_connect", self._connect)
        event.listen(engine, "checkout", self._taken)
        event.listen(engine, "checkin", self._returned)
        event.listen(engine, "close", self._closed)
        threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _connect(self, dialect: Dialect, entry: ConnectionPoolEntry, *arguments: Any) -> Any:
        if self._silent:
            raise _SilenceError("the database is not available: it does not answer")
        try:
            connection = dialect.connect(*arguments[0], **arguments[1])
        except psycopg.errors.ConnectionTimeout:
            self._silent = True
            raise
        self._closed(connection, entry)
        self._sockets[entry] = postgresql.socket_of(connection)
        self._taken(connection, entry)
        return connection

    def _taken(self, connection: object, entry: ConnectionPoolEntry, *_: object) -> None:
        self._busy_since[entry] = time.monotonic()

    def _returned(self, connection: object, entry: ConnectionPoolEntry) -> None:
        self._busy_since.pop(entry, None)

    def _closed(self, connection: object, entry: ConnectionPoolEntry) -> None:
        self._returned(connection, entry)
        with self._cutting:
            if (copy := self._sockets.pop(entry, None)) is not None:
                copy.close()

    def _run(self) -> None:
        answered = 0.0
        while not self._stopping.wait(_LOOK_SECONDS):
            now = time.monotonic()
            waiting_since = max(answered, min(self._busy_since.copy().values(), default=now))
            if self._silent or now - waiting_since > _PATIENCE_SECONDS:
                self._silent = not self._answers()
                answered = time.monotonic()
            if self._silent:
                self._cut()

    def _answers(self) -> bool:
        try:
            self._open().close()
        except psycopg.Error as error:
            return not isinstance(error, psycopg.errors.ConnectionTimeout)  # a refusal is quick
        return True

    def _cut(self) -> None:
        with self._cutting:
            for copy in self._sockets.copy().values():
                postgresql.cut(copy)
