"""What routes declare: the rights that they need, their query string, and their body."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeAlias, TypeVar, get_type_hints

from fastapi import Depends, Query, Request, Security
from fastapi.security import APIKeyHeader, HTTPBearer

from hashkin.api import requests
from hashkin.errors import InvalidInputError

from .access import Scope
from .context import Served
from .parsing import read_json

B = TypeVar("B", bound=requests.Body)

# These put the two ways to send a key into the OpenAPI document.
_bearer = Security(HTTPBearer(scheme_name="bearer", auto_error=False))
_header = Security(APIKeyHeader(name="X-API-Key", scheme_name="header", auto_error=False))


def _needs(scope: Scope) -> list[Any]:
    async def check(service: Served, request: Request) -> None:
        service.access.check(request.headers, scope)

    return [_bearer, _header, Depends(check)]


READ, WRITE, ADMIN = _needs(Scope.READ), _needs(Scope.WRITE), _needs(Scope.ADMIN)


class CollectionOption(requests.Options):
    collection: requests.Name = "default"


InCollection: TypeAlias = Annotated[CollectionOption, Query()]
NoOptions: TypeAlias = Annotated[requests.Options, Query()]


async def refuse_repeats(request: Request) -> None:
    """FastAPI would take the last, and so could send a write to the wrong collection."""
    if len(request.query_params) < len(request.query_params.multi_items()):
        raise InvalidInputError("a query parameter is given more than once")


@cache
def body_of(endpoint: Callable[..., object]) -> type[requests.Body] | None:
    return get_type_hints(endpoint).get("body")


async def _parsed_body(service: Served, request: Request) -> requests.Body:
    kind = body_of(request.scope["endpoint"])
    assert kind is not None
    return await read_json(service, request, kind)


Json: TypeAlias = Annotated[B, Depends(_parsed_body)]
"""For a parameter named `body`. FastAPI would read it whole, and before any right is checked."""
