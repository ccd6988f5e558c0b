"""How connections to PostgreSQL are set up and cut off, and what their failures mean to a user."""

import os
import socket
import time
from contextlib import suppress
from typing import Any

from hashkin.errors import HashkinError, StorageFullError, UnavailableError, import_extra

URL_DEFAULTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "4000",
    "keepalives_idle": "2",
    "keepalives_interval": "1",
    "application_name": "hashkin",
    "client_encoding": "UTF8",
}
RENEW_PLANS = "DISCARD PLANS"
PLAN_SECONDS = 1.0


def setup(lock_wait_seconds: float) -> str:
    return (
        f"SET lock_timeout = '{lock_wait_seconds}s'; SET jit = off; "
        "SELECT set_config('synchronous_commit', 'on', false) "
        "WHERE current_setting('synchronous_commit') = 'off'"
    )


def plans_are_due(notes: dict[Any, Any]) -> bool:
    """Whether to send `RENEW_PLANS` now, which is recorded in the connection's notes.

    A prepared statement keeps its plan until its table is analysed. One made while the table was
    small would go on reading all of it, however much it has grown.
    """
    if (now := time.monotonic()) < notes.get("plans_until", 0.0):
        return False
    notes["plans_until"] = now + PLAN_SECONDS
    return True


def socket_of(connection: Any) -> socket.socket:
    """A copy of its descriptor: the driver may close its own, and the number be reused."""
    return socket.socket(fileno=os.dup(connection.fileno()))


def cut(copy: socket.socket) -> None:
    """Make whoever waits on the connection fail at once."""
    with suppress(OSError):
        copy.shutdown(socket.SHUT_RDWR)


def meaning(error: BaseException | None) -> HashkinError | None:
    psycopg = import_extra("psycopg", "postgres")
    summary = str(error).partition("\n")[0]
    if isinstance(error, psycopg.errors.DiskFull):
        return StorageFullError("the database's disk is full")
    refusals = (
        psycopg.errors.IdleInTransactionSessionTimeout,
        psycopg.errors.InsufficientPrivilege,
        psycopg.errors.ReadOnlySqlTransaction,
    )
    if isinstance(error, (psycopg.OperationalError, *refusals)):
        return UnavailableError(f"the database is not available: {summary}")
    return None
