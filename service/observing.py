"""Around every request: its id, its ticket, its one error shape, its metrics and its log line."""

import logging
import os
import re
import sys
import time
from contextlib import suppress

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hashkin.admission import Budget, Ticket, current_ticket
from hashkin.errors import HashkinError, InvalidInputError, UnavailableError
from hashkin.logs import request_id

from . import metrics
from .responses import error_response

logger = logging.getLogger(__name__)

_USABLE_ID = re.compile(rb"[\w.:-]{1,64}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


class Observed:
    def __init__(self, app: ASGIApp, memory: Budget) -> None:
        self._memory = memory
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status, own_id = time.perf_counter(), 0, _id_of(scope)
        request_id.set(own_id.decode())
        ticket = scope["ticket"] = Ticket(self._memory)
        current_ticket.set(ticket)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", own_id)]
            await send(message)

        try:
            _check_path(scope["path"])
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            if not status:
                await error_response(_as_ours(error))(scope, receive, send_with_id)
        finally:
            ticket.release()
        _record(scope, status, time.perf_counter() - started)


def _id_of(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
            return bytes(value)
    return os.urandom(8).hex().encode()


def _check_path(path: str) -> None:
    # The router's patterns would overlook a final line break, and so address another item.
    if "\n" in path or "\0" in path:
        raise InvalidInputError("the path holds a control character")


def _as_ours(error: Exception) -> HashkinError:
    if isinstance(error, MemoryError):  # before any work began
        error = UnavailableError("the service is out of memory", code="overloaded")
    if not isinstance(error, HashkinError):
        logger.error("a request failed", exc_info=error)
        return HashkinError(f"an unexpected failure; see request {request_id.get()} in the log")
    if error.status >= 500:
        logger.warning("%s", error)
    return error


def _record(scope: Scope, status: int, seconds: float) -> None:
    # The route's pattern stands in for the path, which may hold an id.
    route = getattr(scope.get("route"), "path_format", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    metrics.observe(method, route, status, seconds)
    if logger.isEnabledFor(logging.INFO):
        entry = {
            "time": round(time.time(), 3),
            "level": "info",
            "message": "request",
            "request_id": request_id.get(),
            "method": method,
            "route": route,
            "status": status,
            "ms": round(1000 * seconds, 2),
        }
        # Written directly: a log record would cost a tenth of a whole query.
        with suppress(OSError):
            sys.stderr.write(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE).decode())
