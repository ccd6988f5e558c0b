"""Many small collections in a server with few descriptors: python -m benchmarks.tenants

Each collection is written and then queried over HTTP. Linux only.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.reporting import add_docs_option, publish
from tests.servers import Server, ok

ITEMS, DIMENSIONS = 10, 384
SETTLING_SECONDS, IDLE_SECONDS = 5, 60


def cpu_seconds(server: Server) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in server.family())


def measure(server: Server, count: int):
    most_files = most_bytes = 0

    def each(request) -> str:
        nonlocal most_files, most_bytes
        started = time.perf_counter()
        for number in range(count):
            vectors = np.random.default_rng(number).integers(0, 100, (ITEMS, DIMENSIONS)).tolist()
            request(f"?collection=tenant-{number}", number, vectors)
            if number % 20 == 0:
                most_files = max(most_files, *map(psutil.Process.num_fds, family))
                most_bytes = max(most_bytes, sum(own.memory_info().rss for own in family))
        return f"{1000 * (time.perf_counter() - started) / count:.1f} ms"

    def write(where: str, number: int, vectors: list) -> None:
        items = [{"id": f"{number}-{row}", "vector": own} for row, own in enumerate(vectors)]
        ok(server.http.post(f"/index{where}", json={"items": items}))

    def query(where: str, number: int, vectors: list) -> None:
        found = ok(server.http.post(f"/query{where}", json={"vector": vectors[3]}))
        assert found["results"][0]["id"] == f"{number}-3"

    family = server.family()
    yield [f"{count:,} collections of {ITEMS} items", "Measured"]
    yield ["A write that creates one", each(write)]
    yield ["Its first query", each(query)]
    yield ["A query that loads it again", each(query)]
    yield ["Descriptors of one process, at most", f"{most_files:,}"]
    yield ["Resident memory of all processes, at most", f"{most_bytes / 1e6:,.0f} MB"]
    time.sleep(SETTLING_SECONDS)
    before = cpu_seconds(server)
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds(server) - before) / IDLE_SECONDS
    yield ["All processes in the idle minute after that", f"{share:.2%} of a core"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--collections", type=int, default=10_000)
    parser.add_argument("--descriptors", type=int, default=1_024)
    add_docs_option(parser)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (options.descriptors,) * 2)
    with (
        tempfile.TemporaryDirectory(prefix="hashkin-tenants-") as folder,
        Server(Path(folder, "data")) as server,
    ):
        publish(options, "tenants", measure(server, options.collections), "running.md")


if __name__ == "__main__":
    main()
