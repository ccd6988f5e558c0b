import resource
import socket
import sys

import psutil
import pytest

from tests.samples import items
from tests.servers import Server, ok, refused

JSON = {"Content-Type": "application/json"}
BODY_LIMIT = 64 << 20


def test_the_longest_lists_work_and_one_more_states_the_limit(http):
    ids = [str(number) for number in range(10_001)]
    requests = [
        ("/index", lambda ids: {"items": [{"id": own, "vector": [1, 2]} for own in ids]}),
        ("/update", lambda ids: {"items": [{"id": own, "metadata": {"n": own}} for own in ids]}),
        ("/get", lambda ids: {"ids": ids}),
        ("/query", lambda ids: {"vector": [0, 0], "k": 10_000, "filter": {"n": {"$in": ids}}}),
        ("/query", lambda ids: {"vector": [0, 0], "k": 10_000, "filter": {"$id": {"$in": ids}}}),
        ("/delete", lambda ids: {"ids": ids}),
    ]
    for path, body in requests:
        error = refused(http.post(path, json=body(ids)), 422)
        assert (error["code"], "10000" in error["message"]) == ("limit_exceeded", True)
        first = next(iter(ok(http.post(path, json=body(ids[:-1]))).values()))
        assert (first if isinstance(first, int) else len(first)) == 10_000


def nested(depth):
    return {"$not": nested(depth - 1)} if depth > 1 else {"row": 0}


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        ("/query/batch", lambda n: {"vectors": [[1, 2]] * n}, 1000),
        ("/query/batch", lambda n: {"ids": ["i0"] * n}, 1000),
        ("/query", lambda n: {"id": "i0", "k": 1, "offset": n - 1}, 100_000),
        ("/query", lambda n: {"id": "i0", "filter": nested(n)}, 16),
        ("/query", lambda n: {"id": "i0", "filter": {"$or": [{"row": 0}] * n}}, 256),
    ],
)
def test_a_query_may_reach_each_limit(unchanged, path, body, limit):
    ok(unchanged.post(path, json=body(limit)))
    assert str(limit) in refused(unchanged.post(path, json=body(limit + 1)), 422)["message"]


def test_the_widest_vector(http):
    too_wide = {"items": [{"id": "a", "vector": [1] * 16_385}]}
    assert "16384" in refused(http.post("/index", json=too_wide), 422)["message"]
    ok(http.post("/index", json={"items": [{"id": "a", "vector": [1] * 16_384}]}))
    assert ok(http.post("/query", json={"vector": [0] * 16_384}))["results"][0]["distance"] == 128


def test_a_declared_gigabyte_is_refused_unread(unchanged):
    head = (
        "POST /index HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {1 << 30}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", unchanged.base_url.port), 120) as connection:
        connection.sendall(head.encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def filled(start, repeated, end, size=BODY_LIMIT):
    return start + repeated * ((size - len(start) - len(end)) // len(repeated)) + end


def test_a_flood_of_unknown_fields_is_counted(http):
    reply = http.post("/query", json=dict.fromkeys(map(str, range(5000)), 0))
    assert refused(reply, 422)["message"] == "the body has 5000 unknown or faulty fields"


def heavy_bodies():
    """Bodies within the size limit that would cost a parser many times their size."""
    item = b'{"items":[{"id":"a","vector":['
    yield "/index", filled(item, b"0,", b"0]}]}")
    yield "/index", filled(item, b"0,", b"0]}]}", 15_000_000)
    yield "/index", filled(b'{"items":[', b"{},", b"{}]}", 11_000_000)
    yield "/index", filled(b'{"items":[', b"0,", b"0]", 15_000_000)
    yield "/index", filled(item + b'0],"metadata":{"a":[', b"[],", b"0]}}]}", 11_000_000)
    yield "/index", b'{"items":[' + b"[" * 100_000 + b"]" * 100_000 + b"]}" + b" " * 300_000
    yield "/query", filled(b'{"vector":"', b"AAAA", b'"}')
    yield "/query", b'{"id":"i0","filter":' + b'{"$not":' * 100_000 + b"{}" + b"}" * 100_001
    yield "/query", b"{%b}" % b",".join(b'"%d":0' % number for number in range(900_000))
    yield "/query", (b" " * (1 << 20) for _ in range(1024))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on another process")
def test_heavy_bodies_cannot_exhaust_two_gigabytes(tmp_path):
    with Server(tmp_path / "data", "--no-trainer") as server:
        http = server.http
        ok(http.post("/index", json={"items": items(3)}))
        family = server.family()
        for process in family:
            process.rlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        for path, body in heavy_bodies():
            reply = http.post(path, content=body, headers=JSON)
            assert reply.status_code in (400, 413, 422), reply.text
            assert len(refused(reply, reply.status_code)["message"]) < 200
            assert len(ok(http.post("/query", json={"id": "i0"}))["results"]) == 2

        zeros = b",".join([b"0"] * 768)
        entries = (b'{"id":%d,"vector":[%b]}' % (number, zeros) for number in range(10_000))
        body = b'{"items":[%b]}' % b",".join(entries)
        assert ok(http.post("/index?collection=z", content=body, headers=JSON))["indexed"] == 10_000
        assert all(map(psutil.Process.is_running, family))
