"""What routes declare: the rights that they need, their query string, and their body."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_type_hints

from fastapi import Depends, Query, Request, Security
from fastapi.security import APIKeyHeader, HTTPBearer

from hashkin.api import requests
from hashkin.errors import AccessDeniedError, InvalidInputError

from .access import Scope
from .context import Call
from .parsing import read_json

B = TypeVar("B", bound=requests.Body)

# These put the two ways to send a key into the OpenAPI document.
_bearer = Security(HTTPBearer(scheme_name="bearer", auto_error=False))
_header = Security(APIKeyHeader(name="X-API-Key", scheme_name="header", auto_error=False))


async def _call_of(request: Request) -> Call:
    return Call(request.app.state.service, request)


ThisCall: TypeAlias = Annotated[Call, Depends(_call_of)]


def _needs(scope: Scope, over: Literal["the collection", "any", "all"]) -> list[Any]:
    """With "any", the route itself must keep to `call.collections`."""

    async def check(call: ThisCall, request: Request) -> None:
        named = request.path_params.get("name", request.query_params.get("collection", "default"))
        await call.authorise(scope, named if over == "the collection" else None)
        if over == "all" and call.key is not None:
            raise AccessDeniedError("a key that is scoped to collections cannot do this")

    return [_bearer, _header, Depends(check)]


READ, WRITE, ADMIN = (_needs(scope, "the collection") for scope in Scope)
READ_OF_ANY, ADMIN_OF_ANY = _needs(Scope.READ, "any"), _needs(Scope.ADMIN, "any")
READ_OF_ALL, ADMIN_OF_ALL = _needs(Scope.READ, "all"), _needs(Scope.ADMIN, "all")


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


async def _parsed_body(call: ThisCall, request: Request) -> requests.Body:
    kind = body_of(request.scope["endpoint"])
    assert kind is not None
    return await read_json(call, kind)


Json: TypeAlias = Annotated[B, Depends(_parsed_body)]
"""For a parameter named `body`. FastAPI would read it whole, and before any right is checked."""
