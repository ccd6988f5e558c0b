"""Noticing a PostgreSQL server that has stopped answering without closing its connections.

No timeout on statements can tell a frozen server from a slow statement, and TCP keepalives are
answered by its kernel. So when a connection has been in use for a while, the watchdog tries to open
and use another. If that times out, it cuts every connection, and refuses new ones until the server
is back.
"""

import socket
import threading
import time
from contextlib import closing
from typing import Any

import psycopg
from sqlalchemy import Dialect, Engine, event
from sqlalchemy.exc import DontWrapMixin

from hashkin.errors import UnavailableError
from hashkin.store import postgresql

_PATIENCE_SECONDS = 1.0
_LOOK_SECONDS = 0.25


class _SilenceError(DontWrapMixin, UnavailableError):
    """SQLAlchemy wraps other errors that arise when a statement reconnects."""


class Watchdog:
    """Watches the connections that the engine opens from now on."""

    def __init__(self, engine: Engine, parameters: dict[str, Any]) -> None:
        self._sockets: dict[Any, socket.socket] = {}
        self._busy_since: dict[Any, float] = {}
        self._cutting = threading.Lock()
        self._silent = False
        self._stopping = threading.Event()
        self._parameters = parameters
        event.listen(engine, "do_connect", self._connect)
        event.listen(engine, "checkout", self._taken)
        event.listen(engine, "checkin", self._returned)
        event.listen(engine, "close", self._closed)
        threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _connect(self, dialect: Dialect, entry: object, *arguments: Any) -> Any:
        if self._silent:
            raise _SilenceError("the database is not available: it does not answer")
        try:
            connection = dialect.connect(*arguments[0], **arguments[1])
        except psycopg.errors.ConnectionTimeout:
            self._silent = True
            raise
        self._sockets[connection] = postgresql.socket_of(connection)
        self._taken(connection)
        return connection

    def _taken(self, connection: object, *_: object) -> None:
        self._busy_since[connection] = time.monotonic()

    def _returned(self, connection: object, *_: object) -> None:
        self._busy_since.pop(connection, None)

    def _closed(self, connection: object, *_: object) -> None:
        self._returned(connection)
        with self._cutting:
            if (copy := self._sockets.pop(connection, None)) is not None:
                copy.close()

    def _run(self) -> None:
        answered = 0.0
        while not self._stopping.wait(_LOOK_SECONDS):
            for connection in self._sockets.copy():
                if connection.closed:  # the pool does not tell of one that failed to be set up
                    self._closed(connection)
            now = time.monotonic()
            waiting_since = max(answered, min(self._busy_since.copy().values(), default=now))
            if self._silent or now - waiting_since > _PATIENCE_SECONDS:
                self._silent = not self._answers()
                answered = time.monotonic()
            if self._silent:
                self._cut()

    def _answers(self) -> bool:
        try:
            with (
                closing(psycopg.connect(**self._parameters)) as connection,
                postgresql.socket_of(connection) as copy,
            ):
                # A pooler lets clients in by itself, so only a reply shows that the server lives.
                connection.pgconn.send_query(b"SELECT 1")
                copy.settimeout(max(2, int(self._parameters["connect_timeout"])))
                copy.recv(1)
        except OSError as error:
            return not isinstance(error, TimeoutError)
        except psycopg.Error as error:
            return not isinstance(error, psycopg.errors.ConnectionTimeout)  # a refusal is quick
        return True

    def _cut(self) -> None:
        with self._cutting:
            for copy in self._sockets.copy().values():
                postgresql.cut(copy)
