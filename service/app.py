"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.routing import Match

from hashkin.settings import Settings

from .console import add_console
from .observing import Observed
from .replies import HttpError, error_response
from .routes import ENDPOINTS
from .routing import LeanRoute, Service, Shortcut

_KEY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = _KEY_SCHEMES
        return document


def create_app(settings: Settings) -> FastAPI:
    app = _Application(
        title="hashkin",
        summary="Image search that learns binary hash tables from a few labels.",
        version=version("hashkin"),
        lifespan=_running,
        redirect_slashes=False,
        redoc_url=None,
        exception_handlers={HTTPException: _framework_refusal},
    )
    app.state.service = Service(settings)
    for endpoint in ENDPOINTS:
        endpoint.add_to(app)
    add_console(app)
    routes = {route.path: route for route in app.routes if isinstance(route, LeanRoute)}
    app.add_middleware(Shortcut, route=routes["/query"])
    app.add_middleware(Observed)
    return app


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    service.maintenance.start()
    yield
    await service.batcher.aclose()
    service.maintenance.stop()
    service.engine.close()


async def _framework_refusal(request: Request, error: HTTPException) -> Response:
    status, route = HTTPStatus(error.status_code), f"{request.method} {request.url.path:.200}"
    message, headers = str(error.detail), {}
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        message = f"there is no route {route}; see /docs"
    if status == HTTPStatus.METHOD_NOT_ALLOWED:
        routes = [r for r in request.app.routes if r.matches(request.scope)[0] == Match.PARTIAL]
        methods = sorted({method for route in routes for method in route.methods})
        headers["Allow"] = ", ".join(methods or ["GET", "HEAD"])
    return error_response(HttpError(status.value, status.name.lower(), message), headers)
