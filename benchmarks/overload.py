"""A server under a memory cap, and more load than it can take: python -m benchmarks.overload

Each legal request at the default limits is first sent alone. Then they are all sent at once, with
stalled uploads and abandoned batches, while probes and small queries are timed. Linux only.
"""

import argparse
import base64
import resource
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psutil

from benchmarks.reporting import add_docs_option, publish
from benchmarks.services import as_json
from tests.servers import Server, connect, ok

CAP_BYTES = 1_500_000_000
ITEMS, DIMENSIONS = 10_000, 1_180  # as base64, 61 MiB
JSON = {"Content-Type": "application/json"}


def largest_requests() -> dict[str, tuple[str, bytes]]:
    """By name, a path and a body. The first ones also fill the collections that the rest read."""
    vectors = np.random.default_rng(0).standard_normal((ITEMS, DIMENSIONS), np.float32)
    texts = [base64.b64encode(vector.tobytes()).decode() for vector in vectors]

    def write(name: str, item: Callable[[int], dict], count: int = ITEMS) -> tuple[str, bytes]:
        items = [{"id": row} | item(row) for row in range(count)]
        return f"/index?collection={name}", as_json({"items": items})

    def short(row: int, **metadata: object) -> dict:
        return {"vector": vectors[row, :8], "metadata": metadata}

    wordy = {"vectors": vectors[:1_000, :8].copy(), "k": 99}
    exact = {"vectors": texts[:1_000], "k": 100, "mode": "exact"}
    return {
        "61 MiB of vectors": write("wide", lambda row: {"vector": texts[row]}),
        "8 million numbers": write("numbers", lambda row: {"vector": [row] * 790}),
        "60 MiB of text": write("wordy", lambda row: short(row, text=f"{row:6}" * 1_000)),
        "8 million nested values": write("nested", lambda row: short(row, a={"b": [{}] * 385})),
        "99,000 results of 6 KB": ("/query/batch?collection=wordy", as_json(wordy)),
        "1,000 exact queries": ("/query/batch?collection=wide", as_json(exact)),
        "10,000 items with vectors": (
            "/get?collection=wide",
            as_json({"ids": list(range(ITEMS)), "vector": True}),
        ),
    }


def send(http: httpx.Client, path: str, body: bytes) -> int:
    with http.stream("POST", path, content=body, headers=JSON) as reply:
        for _ in reply.iter_raw():
            pass
    return reply.status_code


def leave(port: int, path: str, body: bytes, sent: int, seconds: float) -> str:
    """Send this much of a request, wait, and close the connection without reading a reply."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    head += f"Content-Length: {len(body)}\r\n\r\n"
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 60) as connection:
        connection.sendall(head.encode())
        connection.sendall(memoryview(body)[:sent])
        time.sleep(seconds)
    return "left"


class Record(NamedTuple):
    client: str
    outcome: object
    seconds: float


def repeat(url: str, ends_at: float, name: str, pause: float, request: Callable) -> list[Record]:
    records = []
    with connect(url) as http:
        while (started := time.monotonic()) < ends_at:
            try:
                outcome = request(http)
            except httpx.TransportError as error:
                outcome = type(error).__name__
            records.append(Record(name, outcome, time.monotonic() - started))
            time.sleep(pause)
    return records


def probe(http: httpx.Client) -> int:
    return http.get("/readyz").status_code


def storm(server: Server, requests: dict[str, tuple[str, bytes]], seconds: float):
    """Every request's record, and the most private memory that the server took."""
    port, small = server.http.base_url.port, as_json({"vector": [1] * 8})
    write, batch = requests["61 MiB of vectors"], requests["1,000 exact queries"]
    turns = cycle(requests.values())
    timed = [("/readyz", 0.1, probe)]
    timed += [("Small queries", 0.05, partial(send, path="/query", body=small))] * 2
    heavy = [
        *[("The largest requests", 0.5, lambda http: send(http, *next(turns)))] * 16,
        *[("Stalled uploads", 0.5, lambda _: leave(port, *write, len(write[1]) - 9, 30))] * 20,
        *[("Abandoned batches", 0.5, lambda _: leave(port, *batch, len(batch[1]), 1))] * 8,
    ]
    ends_at, peak_bytes = time.monotonic() + seconds, 0
    # The timed clients have processes of their own, or they would time this one's threads.
    with ProcessPoolExecutor(len(timed)) as processes, ThreadPoolExecutor(len(heavy)) as threads:
        running = [processes.submit(repeat, server.url, ends_at, *client) for client in timed]
        running += [threads.submit(repeat, server.url, ends_at, *client) for client in heavy]
        while time.monotonic() < ends_at:
            peak_bytes = max(peak_bytes, private_bytes(server))
            time.sleep(0.05)
    return [record for client in running for record in client.result()], peak_bytes


def private_bytes(server: Server) -> int:
    """Of all its processes together."""
    return sum(own.rss - own.shared for own in map(psutil.Process.memory_info, server.family()))


def run(folder: Path, seconds: float) -> tuple[list[Record], int]:
    """Raises AssertionError if a request fails alone, or any gets a 500, or a process restarts."""
    requests = largest_requests()
    with Server(folder / "data", log_level="warning") as server:
        family = server.family()
        for process in family:
            process.rlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        small = [{"id": row, "vector": [row] * 8} for row in range(100)]
        ok(server.http.post("/index", json={"items": small}))
        for name, request in requests.items():
            assert send(server.http, *request) == 200, name
        records, peak_bytes = storm(server, requests, seconds)
        assert server.family() == family, (
            f"a process was restarted: {server.log.read_text()[-3000:]}"
        )
    assert "out of memory" not in (log := server.log.read_text())
    assert "traceback" not in log.lower(), log[log.lower().index("traceback") :][:3000]
    assert not {500, 502} & {record.outcome for record in records}
    return records, peak_bytes


def table(records: list[Record], peak_bytes: int):
    yield ["Client", "Outcomes", "Slowest"]
    for name in dict.fromkeys(record.client for record in records):
        own = [record for record in records if record.client == name]
        outcomes = Counter(record.outcome for record in own)
        counts = ", ".join(f"{what}: {count:,}" for what, count in outcomes.most_common())
        slowest = max(record.seconds for record in own)
        yield [name, counts, "" if "left" in outcomes else f"{slowest:.2f} s"]
    yield ["Private memory of all processes", f"{peak_bytes / 1e6:,.0f} MB at most", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=600)
    add_docs_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hashkin-overload-") as folder:
        publish(options, "overload", table(*run(Path(folder), options.seconds)), "running.md")


if __name__ == "__main__":
    main()
