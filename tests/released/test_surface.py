"""Whatever a release let programs name, pass or read is still there."""

import json
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from tests.released import surface
from tests.released.compatibility import breaks
from tests.released.openapi import routes

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def test_every_release_is_still_served():
    _, today = surface.installed()
    releases = {path.stem: json.loads(path.read_text()) for path in surface.FOLDER.glob("*.json")}
    assert "0.1.0" in releases
    assert version("hashkin") in releases, "write this version's surface: see docs/releasing.md"
    broken = [f"{name}: {line}" for name in releases for line in breaks(releases[name], today)]
    assert not broken, "\n".join(broken)


def function_surface(function):
    return dict(surface.exports(SimpleNamespace(__name__="m", __all__=["f"], f=function)))


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda a=0, b=1, c=2, *, report=None, extra=3: 0, []),
        (lambda a, b=1: 0, ["report is gone"]),
        (lambda a, b=2, *, report=print: 0, ["b: default was 1, and is 2"]),
        (lambda a, c=0, b=1, *, report=print: 0, ["b: position was 1, and is 2"]),
        (lambda a, *, b=1, report=print: 0, ["b: position was 1, and is 'nothing'"]),
        (lambda a, /, b=1, *, report=print: 0, ["a: keyword was True, and is 'nothing'"]),
        (lambda a, b=1, *, report: 0, ["report is now required"]),
        (lambda a, b=1, *, report=print, extra: 0, ["extra is now required"]),
    ],
)
def test_a_changed_signature_is_judged(changed, expected):
    released = function_surface(lambda a, b=1, *, report=print: 0)
    assert breaks(released, function_surface(changed)) == [f"m.f > {line}" for line in expected]


def route_surface(name, required, **fields):
    """A route that takes and returns the same object."""
    body = {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}
    schemas = {name: {"type": "object", "properties": fields, "required": required}}
    paths = {"/r": {"post": {"requestBody": body, "responses": {"200": body}}}}
    return dict(routes({"paths": paths, "components": {"schemas": schemas}}))


@pytest.mark.parametrize(
    ("required", "fields", "expected"),
    [
        (["a"], {"a": TEXT, "b": TEXT}, []),
        (["a"], {"b": TEXT}, ["json > a is gone", "200 > a is gone"]),
        (["a", "b"], {"a": TEXT, "b": TEXT}, ["json > b is now required"]),
        ([], {"a": TEXT}, ["200 > a: always was True"]),
        (["a"], {"a": {"anyOf": [TEXT, NUMBER]}}, ["200 > a: gives was ['string']"]),
        (["a"], {"a": TEXT | {"enum": ["x"]}}, ["json > a: takes was ['string']"]),
    ],
)
def test_a_changed_route_is_judged(required, fields, expected):
    found = breaks(route_surface("Old", ["a"], a=TEXT), route_surface("New", required, **fields))
    assert len(found) == len(expected)
    assert all(part in line for part, line in zip(expected, found, strict=True))
