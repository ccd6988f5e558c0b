"""A connection to PostgreSQL that an event loop awaits, which costs far less than a thread does.

It only ever answers quickly or declines. The caller then goes through the pool, which waits for
the server, and says what is wrong with it.
"""

import asyncio
import socket
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

import psycopg
from sqlalchemy import Dialect

from hashkin.errors import HashkinError
from hashkin.store import postgresql
from hashkin.store.sql import Statement

_PATIENCE_SECONDS = 0.5
_SETUP_SECONDS = 3.0
_RETRY_SECONDS = 1.0


class _Open(NamedTuple):
    cursor: psycopg.AsyncCursor[Any]
    socket: socket.socket
    session: postgresql.Session


class AsyncConnection:
    """Carries one statement at a time, for one event loop."""

    def __init__(self, server: postgresql.Server, dialect: Dialect) -> None:
        self._server = server
        self._dialect = dialect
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
        alarm = _alarm(opened.socket, _PATIENCE_SECONDS)
        try:
            if opened.session.plans_are_due():
                await opened.cursor.execute(postgresql.RENEW_PLANS)
            text, parameters = statement.bind(self._dialect, values)
            await opened.cursor.execute(opened.session.preamble + text, parameters)
            rows: list[Any] = await postgresql.last_result(opened.cursor).fetchall()
            return rows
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
        try:
            async with AsyncExitStack() as failing:
                parameters = self._server.parameters()
                connection = await psycopg.AsyncConnection.connect(**parameters, autocommit=True)
                failing.push_async_callback(connection.close)
                copy = failing.enter_context(postgresql.socket_of(connection))
                self._open = await self._set_up(connection, copy)
                failing.pop_all()
        except (psycopg.Error, OSError, HashkinError):
            await asyncio.sleep(_RETRY_SECONDS)

    async def _set_up(self, connection: psycopg.AsyncConnection[Any], copy: socket.socket) -> _Open:
        alarm = _alarm(copy, _SETUP_SECONDS)  # a pooler lets clients in while its server is away
        try:
            survey = postgresql.last_result(await connection.execute(self._server.survey))
            # These statements take longer to plan than to run, and no values call for another plan.
            settings = {"plan_cache_mode": "force_generic_plan"}
            settings["lock_timeout"] = f"{_PATIENCE_SECONDS}s"
            session = self._server.session(connection, await survey.fetchone(), **settings)
            await connection.execute(session.setup)
        finally:
            alarm.cancel()
        if session.preamble:
            return _Open(psycopg.AsyncClientCursor(connection), copy, session)
        return _Open(connection.cursor(binary=True), copy, session)

    async def _drop(self) -> None:
        opened, self._open = self._open, None
        if opened is not None:
            opened.socket.close()
            await opened.cursor.connection.close()


def _alarm(copy: socket.socket, seconds: float) -> asyncio.TimerHandle:
    """Cancelling would make psycopg wait for the server again, so the socket is cut instead."""
    return asyncio.get_running_loop().call_later(seconds, postgresql.cut, copy)
