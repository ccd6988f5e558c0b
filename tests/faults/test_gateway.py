"""The Compose file's Caddyfile in a real Caddy, with its addresses moved to loopback."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from hashkin.service.server import KEEP_ALIVE_SECONDS
from tests.servers import connect, ok, refused
from tests.waiting import free_port, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("caddy"), reason="needs Caddy")

CADDYFILE = Path(__file__).parents[2] / "docker/Caddyfile"


class Replica(ThreadingHTTPServer):
    """Says who it is. It dies, as the gateway sees it, on having read a request for /die."""

    def __init__(self, name):
        super().__init__(("127.0.0.1", 0), Handler)
        self.name, self.deaths, self.is_ready = name, 0, True
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/die":
            self.server.deaths += 1
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        body = json.dumps({"replica": self.server.name, "path": self.path}).encode()
        self.send_response(200 if self.server.is_ready or self.path != "/readyz" else 503)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def gateway(folder, ports, *replacements):
    port, text = free_port(), CADDYFILE.read_text()
    for old, new in [
        ("\n:8000 {", f"\n:{port} {{\n\tbind 127.0.0.1"),
        ("api-1:8000", f"127.0.0.1:{ports[0]}"),
        ("api-2:8000", f"127.0.0.1:{ports[1]}"),
        ("lb_try_duration 5s", "lb_try_duration 300ms"),
        *replacements,
    ]:
        assert old in text
        text = text.replace(old, new)
    (folder / "Caddyfile").write_text(text)
    own = dict.fromkeys(["XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(folder))

    def is_listening():
        assert caddy.poll() is None
        with suppress(httpx.TransportError):
            return http.get("/metrics")

    with (
        subprocess.Popen(["caddy", "run"], cwd=folder, env=os.environ | own) as caddy,
        connect(f"http://127.0.0.1:{port}") as http,
    ):
        try:
            wait_until(is_listening, "Caddy listens")
            yield http
        finally:
            caddy.kill()


@pytest.fixture
def replicas():
    with Replica("api-1") as first, Replica("api-2") as second:
        yield first, second


@pytest.fixture
def http(tmp_path, replicas):
    with gateway(tmp_path, [replica.server_port for replica in replicas]) as client:
        yield client


def assert_unavailable(reply):
    assert refused(reply, 503)["code"] == "unavailable"
    assert (reply.headers["Retry-After"], reply.headers["Content-Type"]) == (
        "1",
        "application/json",
    )


def test_each_replica_is_scraped_at_an_address_of_its_own(http):
    names = {"/metrics": "api-1", "/metrics/api-1": "api-1", "/metrics/api-2": "api-2"}
    for path, name in [*names.items()] * 8:
        assert ok(http.get(path)) == {"replica": name, "path": "/metrics"}


@pytest.mark.parametrize(("method", "body"), [("POST", {"items": []}), ("DELETE", None)])
def test_a_write_that_reached_a_replica_is_in_doubt_and_not_repeated(http, replicas, method, body):
    for _ in range(8):  # so that it goes over a connection that has been used
        ok(http.get("/stats"))
    reply = http.request(method, "/die", json=body, headers={"Idempotency-Key": "1"})
    assert refused(reply, 502)["code"] == "outcome_unknown"
    assert "Retry-After" not in reply.headers
    assert sum(replica.deaths for replica in replicas) == 1


def test_a_read_that_got_no_answer_may_be_repeated(http):
    assert_unavailable(http.get("/die"))


def test_with_no_replica_ready_a_write_may_be_repeated(http, replicas):
    for replica in replicas:
        replica.is_ready = False
    wait_until(lambda: http.post("/index", json={}).is_error, "the health checks fail")
    assert_unavailable(http.post("/index", json={}))


def test_so_may_one_whose_connection_was_refused_before_a_health_check_noticed(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        unchecked = ("health_uri /readyz", ""), ("health_interval 1s", "")
        with gateway(tmp_path, [unused.getsockname()[1]] * 2, *unchecked) as http:
            assert_unavailable(http.post("/index", json={}))


def test_the_gateway_drops_idle_connections_before_a_replica_does():
    def proxies(node):
        if isinstance(node, dict) and node.get("handler") == "reverse_proxy":
            yield node
        elif isinstance(node, dict | list):
            for part in node.values() if isinstance(node, dict) else node:
                yield from proxies(part)

    config = json.loads(subprocess.check_output(["caddy", "adapt"], cwd=CADDYFILE.parent))
    kept = [proxy["transport"]["keep_alive"]["idle_timeout"] / 1e9 for proxy in proxies(config)]
    assert len(kept) == 3
    assert max(kept) < KEEP_ALIVE_SECONDS
