"""A connection to PostgreSQL that an event loop awaits, which costs far less than a thread does.

It only ever answers quickly or declines. The caller then goes through the pool, which waits for
the server, and says what is wrong with it.
"""

import asyncio
import socket
from typing import Any, NamedTuple

import psycopg
from sqlalchemy import Engine

from hashkin.store import postgresql
from hashkin.store.sql import Statement

_PATIENCE_SECONDS = 0.5
_RETRY_SECONDS = 1.0


class _Open(NamedTuple):
    cursor: psycopg.AsyncCursor[Any]
    socket: socket.socket
    notes: dict[str, float]


class AsyncConnection:
    """Carries one statement at a time, for one event loop."""

    def __init__(self, engine: Engine) -> None:
        self._dialect = engine.dialect
        self._arguments, self._options = engine.dialect.create_connect_args(engine.url)
        self._open: _Open | None = None
        self._opening: asyncio.Task[None] | None = None
        self._in_use = False

    def is_free(self) -> bool:
        """Whether `read_once` would be tried. A missing connection is opened meanwhile."""
        if self._open is None and (self._opening is None or self._opening.done()):
            self._opening = asyncio.create_task(self._connect())
        return self._open is not None and not self._in_use

    async def read_once(self, statement: Statement, **values: Any) -> list[Any]:
        """The rows of one statement, or none if the connection is in use, broken or slow."""
        if not self.is_free() or (opened := self._open) is None:
            return []
        self._in_use = True
        # Cancelling would make psycopg wait for the server again, so the socket is cut instead.
        alarm = asyncio.get_running_loop().call_later(
            _PATIENCE_SECONDS, postgresql.cut, opened.socket
        )
        try:
            if postgresql.plans_are_due(opened.notes):
                await opened.cursor.execute(postgresql.RENEW_PLANS)
            await opened.cursor.execute(*statement.bind(self._dialect, values))
            return await opened.cursor.fetchall()
        except psycopg.Error:
            await self._drop()
            return []
        finally:
            alarm.cancel()
            self._in_use = False

    async def aclose(self) -> None:
        if self._opening is not None:
            self._opening.cancel()
            await asyncio.wait([self._opening])
        await self._drop()

    async def _connect(self) -> None:
        connection = None
        try:
            connection = await psycopg.AsyncConnection.connect(
                *self._arguments, **self._options, autocommit=True
            )
            await connection.execute(postgresql.setup(_PATIENCE_SECONDS))
            # These statements take longer to plan than to run, and no values call for another plan.
            await connection.execute("SET plan_cache_mode = force_generic_plan")
            self._open = _Open(connection.cursor(binary=True), postgresql.socket_of(connection), {})
        except (psycopg.Error, OSError):
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            if connection is not None and self._open is None:
                await connection.close()

    async def _drop(self) -> None:
        opened, self._open = self._open, None
        if opened is not None:
            opened.socket.close()
            await opened.cursor.connection.close()
