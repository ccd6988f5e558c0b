import base64
import json

import numpy as np
import pytest

from tests.servers import ok, refused

JSON = {"Content-Type": "application/json"}


def encoded(*numbers):
    return json.dumps(base64.b64encode(np.array(numbers, "<f4").tobytes()).decode())


BAD_VECTORS = [
    *(f"[1, {bad}]" for bad in ("NaN", "Infinity", "-Infinity", "1e40", "1e999", "1e20")),
    *(f"[1, {bad}]" for bad in ('"NaN"', '"1"', "null", "true", "[1]", "9" * 400)),
    encoded(1, np.nan),
    encoded(np.inf, 1),
    '"not base64"',
    '"AAAA"',
    '"é"',
    '""',
    "[]",
    "[1]",
    "7",
]


@pytest.mark.parametrize("vector", BAD_VECTORS, ids=lambda vector: vector[:20])
@pytest.mark.parametrize("padding", [0, 300_000], ids=["whole", "in pieces"])
def test_a_bad_vector_is_named(unchanged, vector, padding):
    item = f'{{"id": "a", "vector": [1, 2]}}, {{"id": "b", "vector": {vector}}}'
    for path, body, place in [
        ("/index", f'{{"items": [{item}]}}', "items[1].vector"),
        ("/query", f'{{"vector": {vector}}}', "vector"),
        ("/query/batch", f'{{"vectors": [[1, 2], {vector}]}}', "vectors[1]"),
    ]:
        reply = unchanged.post(path, content=body + " " * padding, headers=JSON)
        assert refused(reply, 422)["message"].startswith(place)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": ""}, "items[0].id is empty"),
        ({"id": "a\n"}, "items[0].id holds a control character"),
        ({"id": "a/../b"}, "items[0].id holds the path segment"),
        ({"id": "."}, "items[0].id holds the path segment"),
        ({"id": "é" * 257}, "items[0].id is longer than the limit of 512 bytes"),
        ({"id": 1.5}, "items[0].id"),
        ({"id": True}, "items[0].id"),
        ({"id": None}, "items[0].id"),
        ({"label": "cat"}, "items[0].label is unknown"),
        ({"labels": [""]}, "items[0].labels is empty"),
        ({"labels": [1.5]}, "items[0].labels[0]"),
        ({"labels": list(range(20_000))}, "bytes of labels; the limit is 65536"),
        ({"metadata": []}, "items[0].metadata"),
        ({"metadata": {"a": "\0"}}, "items[0].metadata holds a NUL"),
        ({"metadata": {"\0": 1}}, "items[0].metadata holds a NUL"),
        ({"metadata": {"a": [2**64]}}, "items[0].metadata holds an integer past 64 bits"),
        ({"metadata": {"a": float("nan")}}, "items[0].metadata holds a number that is not finite"),
        ({"metadata": {"a": "x" * 65536}}, "the limit is 65536"),
    ],
)
def test_a_bad_item_is_named(unchanged, fields, message):
    body = json.dumps({"items": [{"id": "a", "vector": [1, 2]} | fields]})
    assert message in refused(unchanged.post("/index", content=body, headers=JSON), 422)["message"]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/index", {}, 422, "items is missing"),
        ("/index", {"items": [{"id": 1, "vector": [1, 2]}, {"id": "1", "vector": [1, 2]}]}, 422,
         "'1' is given more than once"),
        ("/index?colection=x", {"items": []}, 422, "colection is unknown"),
        ("/index?collection=", {"items": []}, 422, "collection is empty"),
        ("/index?collection=a&collection=b", {"items": []}, 422, "more than once"),
        ("/query", {}, 422, "either vector or id"),
        ("/query", {"vector": [1, 2], "id": "i0"}, 422, "either vector or id"),
        ("/query", {"id": "ghost"}, 404, "ghost"),
        ("/query", {"id": "i0", "top_k": 3}, 422, "top_k is unknown"),
        ("/query", {"id": "i0", "k": 0}, 422, "k: "),
        ("/query", {"id": "i0", "k": 10_001}, 422, "10000"),
        ("/query", {"id": "i0", "k": "3"}, 422, "k: "),
        ("/query", {"id": "i0", "mode": "fast"}, 422, "semantic"),
        ("/query", {"id": "i0", "mode": "hash"}, 409, "model"),
        ("/query", {"id": "i0", "model": 1}, 409, "model 1"),
        ("/query", {"id": "i0", "max_distance": 1}, 422, "similar or exact"),
        ("/query", {"id": "i0", "filter": {"row": {"$gtee": 1}}}, 422, "filter.row.$gtee"),
        ("/query", {"id": "i0", "filter": {"$or": [{"a": 1}, {}]}}, 422, "filter.$or[1]"),
        ("/query", {"id": "i0", "filter": {"$lable": "cat"}}, 422, "filter.$lable"),
        ("/query", {"id": "i0", "filter": {"a": [1]}}, 422, "$in"),
        ("/encode", {"vectors": [[1, 2]]}, 409, "model"),
        ("/delete", {}, 422, "either ids or filter"),
        ("/delete", {"filter": {}}, 422, "filter is empty"),
        ("/delete", {"filter": {"$and": []}}, 422, "filter.$and"),
        ("/delete", {"filter": {"$not": {}}}, 422, "filter.$not"),
        ("/delete", {"filter": {"row": {}}}, 422, "filter.row"),
        ("/delete", {"filter": {"row": {"$gtee": 0}}}, 422, "filter.row.$gtee"),
        ("/admin/retrain", {"method": "magic"}, 422, "bdchr"),
        ("/admin/retrain", {"method": "grh", "params": {"kernal": "rbf"}}, 422, "kernel"),
        ("/admin/retrain?collection=ghost", {}, 404, "ghost"),
        ("/admin/models/9/activate", {}, 404, "9"),
        ("/serach", {}, 404, "/serach"),
        ("/stats", {}, 405, "POST /stats"),
    ],
)  # fmt: skip
def test_a_bad_request_names_its_cause(unchanged, path, body, status, message):
    assert message in refused(unchanged.post(path, json=body), status)["message"]


@pytest.mark.parametrize(
    "body", [b"{", b"\xff\xfe", b'{"id": "i0"} x', b'{"id": "\\ud800"}', b"[" * 100_000]
)
def test_broken_json_is_a_400(unchanged, body):
    assert refused(unchanged.post("/query", content=body, headers=JSON), 400)["code"] == (
        "invalid_json"
    )


def test_json_as_windows_saves_it_is_read(unchanged):
    headers = {"Content-Type": "Application/JSON; charset=utf-8"}
    reply = unchanged.post("/query", content=b'\xef\xbb\xbf{"id":\r\n"i0"}\r\n', headers=headers)
    assert ok(reply) == ok(unchanged.post("/query", json={"id": "i0"}))


def test_a_refusal_never_echoes_the_vector(unchanged):
    for body in ({"vector": [0.123456, "x"]}, {"vector": [0.123456]}, {"vecter": [0.123456]}):
        assert "123456" not in refused(unchanged.post("/query", json=body), 422)["message"]


@pytest.mark.parametrize(
    "path",
    ["/items?filter={", "/items?cursor=x", "/items?limit=0", "/items/i0%0A", "/items/%00"],
)
def test_a_bad_address_is_refused(unchanged, path):
    reply = unchanged.get(path)
    assert reply.status_code in (400, 422)
    refused(reply, reply.status_code)
