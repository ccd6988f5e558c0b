"""The backend's replies and errors as HTTP responses."""

from fastapi import Response

from hashkin.api.encoding import to_json
from hashkin.api.envelopes import Failure
from hashkin.errors import HashkinError

_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def response_of(
    reply: object, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    if isinstance(reply, Response):
        return reply
    return Response(to_json(reply), status, headers, "application/json")


def error_response(error: HashkinError, headers: dict[str, str] | None = None) -> Response:
    message = error.message.encode(errors="replace").decode()
    failure: Failure = {"error": {"code": error.code, "message": message}}
    return response_of(failure, error.status, headers or _HEADERS_BY_STATUS.get(error.status))
