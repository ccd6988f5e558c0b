"""POST /query, past FastAPI's router and dependencies, which would take 30% off its rate."""

from functools import lru_cache
from urllib.parse import parse_qsl

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from hashkin.api.requests import QueryRequest
from hashkin.api.validation import checked
from hashkin.errors import InvalidInputError

from . import access
from .context import Call, Service
from .dependencies import CollectionOption
from .parsing import read_json
from .routes import ROUTES, search


class QueryShortcut:
    """Does what that route's dependencies do, and calls the route."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        (self._route,) = [route for route in ROUTES if route.endpoint is search.query]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_query = scope.get("path") == "/query" and scope.get("method") == "POST"
        if not is_query or (options := _options_if_sound(scope["query_string"])) is None:
            await self._app(scope, receive, send)
            return
        scope["route"], call = (
            self._route,
            Call(self._service, Request(scope, receive)),
        )
        await call.authorise(access.Scope.READ, options.collection)
        response = await search.query(call, options, await read_json(call, QueryRequest))
        await response(scope, receive, send)


@lru_cache(maxsize=256)
def _options_if_sound(query: bytes) -> CollectionOption | None:
    """A faulty query string is left to the route, which says what is wrong."""
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    try:
        return checked(CollectionOption, **dict(pairs)) if len(pairs) <= 1 else None
    except InvalidInputError:
        return None
