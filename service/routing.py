"""How a route is declared and called.

FastAPI reads each handler's signature to write the OpenAPI document. Its own way of calling a
handler parses the body twice and costs more than a search, so `LeanRoute` calls it instead, from
the same signature: `service`, `options` (the query string), `body`, `request` and path parameters.
"""

import inspect
from collections.abc import Callable, Coroutine, MutableMapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_type_hints
from urllib.parse import parse_qsl

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.types import ASGIApp, Receive, Send

from hashkin.engine.core import Engine
from hashkin.engine.maintenance import Maintenance
from hashkin.errors import InvalidInputError
from hashkin.settings import Settings

from . import requests
from .access import Access, Scope
from .batching import Batcher
from .parsing import explain, parse_body, read_body
from .replies import Failure, HttpError, json_response

H = TypeVar("H", bound=Callable[..., Any])

_INLINE_BYTES = 64 << 10


class Service:
    """What one serving process holds."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = Engine(settings)
        self.maintenance = Maintenance(self.engine)
        self.access = Access(settings)
        # Writers may wait long for a lock, and must not take the threads that readers need.
        self.readers = CapacityLimiter(8)
        self.writers = CapacityLimiter(4)
        self.parsers = CapacityLimiter(1)
        self.embedders = CapacityLimiter(2)
        self.batcher = Batcher(self.engine, self.readers)


def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served: TypeAlias = Annotated[Service, Depends(_service_of)]
InCollection: TypeAlias = Annotated[requests.InCollection, Query()]


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    scope: Scope
    handler: Callable[..., Any]
    documentation: dict[str, Any]

    def add_to(self, app: FastAPI) -> None:
        documentation: dict[str, Any] = {"responses": {}, "openapi_extra": {}, **self.documentation}
        documentation["responses"] = documentation["responses"] | {
            "default": {"model": Failure, "description": "A failure, with its cause."}
        }
        security: list[dict[str, list[str]]] = [{"bearer": []}, {"header": []}, {}]
        documentation["openapi_extra"] = documentation["openapi_extra"] | {
            "x-scope": self.scope.name,
            "security": security if self.scope else [],
        }
        app.router.add_api_route(
            self.path,
            self.handler,
            methods=[self.method],
            operation_id=self.handler.__name__,
            route_class_override=LeanRoute,
            **documentation,
        )


@dataclass(frozen=True)
class Routes:
    """A group of endpoints. `@routes("POST /query", Scope.READ, Results)` adds one."""

    tag: str
    endpoints: list[Endpoint] = field(default_factory=list)

    def __call__(
        self, route: str, scope: Scope, reply: type[BaseModel] | None, **documentation: Any
    ) -> Callable[[H], H]:
        def add(handler: H) -> H:
            method, path = route.split()
            described = {"tags": [self.tag], "response_model": reply} | documentation
            self.endpoints.append(Endpoint(method, path, scope, handler, described))
            return handler

        return add


class LeanRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        scope = Scope[(self.openapi_extra or {})["x-scope"]]
        return _Call(self.endpoint, scope, list(self.param_convertors)).respond


class Shortcut:
    """Takes one route's requests past the router and its layers, which cost a third of a search."""

    def __init__(self, app: ASGIApp, route: APIRoute) -> None:
        self._app = app
        self._route = route
        self._addresses = {(method, route.path) for method in route.methods or ()}
        self._respond = route.get_route_handler()

    async def __call__(self, scope: MutableMapping[str, Any], receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) not in self._addresses:
            await self._app(scope, receive, send)
            return
        scope["route"] = self._route
        response = await self._respond(Request(scope, receive))
        await response(scope, receive, send)


class _Call:
    def __init__(self, handler: Callable[..., Any], scope: Scope, path_names: list[str]) -> None:
        hints = get_type_hints(handler)
        annotated = get_type_hints(handler, include_extras=True)
        self._handler = handler
        self._scope = scope
        self._is_async = inspect.iscoroutinefunction(handler)
        self._takes = set(hints)
        self._options: type[BaseModel] = hints.get("options", requests.NoOptions)
        self._parse_options = lru_cache(maxsize=64)(self._options_of)
        self._body = next(iter(get_args(hints.get("body"))), hints.get("body"))
        self._path = {name: TypeAdapter(annotated[name]) for name in path_names}

    async def respond(self, request: Request) -> Response:
        service = _service_of(request)
        service.access.check(request.headers, self._scope)
        options = self._parse_options(request.scope["query_string"])
        given = {"service": service, "request": request, "options": options}
        arguments: dict[str, Any] = {name: given[name] for name in given if name in self._takes}
        for name, adapter in self._path.items():
            arguments[name] = _validated(adapter.validate_python, request.path_params[name], name)
        if self._body is not None:
            arguments["body"] = await self._parse_body(service, request, self._body)
        if self._is_async:
            return _as_response(await self._handler(**arguments))
        limiter = service.writers if self._scope > Scope.READ else service.readers
        if request.method == "GET":
            limiter = service.readers
        return await to_thread.run_sync(
            lambda: _as_response(self._handler(**arguments)), limiter=limiter
        )

    def _options_of(self, query: bytes) -> BaseModel:
        pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
        if len(dict(pairs)) < len(pairs):
            raise InvalidInputError("a query parameter is given more than once")
        options: BaseModel = _validated(self._options.model_validate, dict(pairs), "")
        return options

    async def _parse_body(
        self, service: Service, request: Request, model: type[requests.Body]
    ) -> requests.Body:
        body = await read_body(request, service.settings.max_body_bytes)
        # A form on another site cannot send this type without the browser asking first.
        if body and media_type(request) != "application/json":
            raise HttpError(415, "wrong_content_type", "send Content-Type: application/json")
        body = body.removeprefix(b"\xef\xbb\xbf") or b"{}"
        if len(body) <= _INLINE_BYTES:
            return parse_body(model, body, service.settings)
        return await to_thread.run_sync(
            parse_body, model, body, service.settings, limiter=service.parsers
        )


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _validated(validate: Callable[[Any], Any], value: object, place: str) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        raise explain(error, place, "the query string") from None


def _as_response(result: object) -> Response:
    if isinstance(result, BaseModel):
        return json_response(result.model_dump(mode="json"))
    return result if isinstance(result, Response) else json_response(result)
