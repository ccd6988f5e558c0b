"""The backend's replies and errors as HTTP responses."""

import asyncio
from collections.abc import Iterator
from itertools import chain

from fastapi import Response
from starlette.types import Receive, Scope, Send

from hashkin.api.encoding import json_pieces, to_json
from hashkin.api.envelopes import Failure
from hashkin.errors import HashkinError

_JSON = "application/json"
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}
_UNREAD_SECONDS = 30
UNPACED_BYTES = 64 << 10


class Paced(Response):
    """Sent no faster than it is read. A client that stops reading is dropped."""

    def __init__(self, first: bytes, rest: Iterator[bytes] | None = None) -> None:
        super().__init__(first, media_type=_JSON)
        if rest is not None:
            del self.headers["content-length"]
        self._pieces = chain([first], rest or ())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        for piece in self._pieces:
            for start in range(0, len(piece), UNPACED_BYTES):
                body = piece[start : start + UNPACED_BYTES]
                async with asyncio.timeout(_UNREAD_SECONDS):
                    await send({"type": "http.response.body", "body": body, "more_body": True})
            await asyncio.sleep(0)
        await send({"type": "http.response.body"})


def response_of(reply: object) -> Response:
    """A large one is written as it is sent."""
    if isinstance(reply, Response):
        return reply
    pieces = json_pieces(reply)
    first, second = next(pieces), next(pieces, None)
    if second:
        return Paced(first, chain([second], pieces))
    return Paced(first) if len(first) > UNPACED_BYTES else Response(first, media_type=_JSON)


def small_response(
    reply: object, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    return Response(to_json(reply), status, headers, _JSON)


def error_response(error: HashkinError, headers: dict[str, str] | None = None) -> Response:
    message = error.message.encode(errors="replace").decode()
    failure: Failure = {"error": {"code": error.code, "message": message}}
    return small_response(failure, error.status, headers or _HEADERS_BY_STATUS.get(error.status))
