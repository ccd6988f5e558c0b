"""Writes and queries over HTTP, beside Chroma's server: python -m benchmarks.serving FILE.npz"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.load import RATE_HEADINGS, drive
from benchmarks.reporting import add_docs_option, publish
from benchmarks.services import Chroma, Hashkin, hashkin_server, other_server, post
from tests.servers import ok, retrain
from tests.waiting import wait_until

HELD_OUT = LABELLED = BATCH = 1_000
ROUNDS = 3
EMPTY = "An empty handler on uvicorn and FastAPI"


@dataclass
class Workload:
    vectors: np.ndarray
    labels: np.ndarray
    queries: np.ndarray
    query_labels: np.ndarray
    nearest: np.ndarray

    @staticmethod
    def of(path: Path, metric: str) -> "Workload":
        with np.load(path) as data:
            order = np.random.default_rng(0).permutation(len(data["labels"]))
            vectors, labels = data["vectors"][order].astype(np.float32), data["labels"][order]
        asked, stored = np.split(vectors, [HELD_OUT])
        nearest = NearestNeighbors(metric=metric).fit(stored).kneighbors(asked, 10, False)
        return Workload(stored, labels[HELD_OUT:], asked, labels[:HELD_OUT], nearest)


def fill(store: Hashkin | Chroma, vectors: np.ndarray, as_text: bool = True) -> float:
    """Write every vector from one client. Returns items a second."""
    batches = [range(len(vectors))[at : at + BATCH] for at in range(0, len(vectors), BATCH)]
    bodies = [store.write_body(rows, vectors[rows], as_text) for rows in batches]
    started = time.perf_counter()
    for body in bodies:
        post(store.http, store.write_path, body)
    return len(vectors) / (time.perf_counter() - started)


def label_and_train(store: Hashkin, work: Workload) -> None:
    edits = [{"id": row, "labels": int(work.labels[row])} for row in range(LABELLED)]
    ok(store.http.post(f"/update?collection={store.name}", json={"items": edits}))
    retrain(store.http, store.name)


def writes(ours, theirs, work: Workload, metric: str):
    yield ["Vectors as", "hashkin, items/s", "Chroma, items/s", "Ratio"]
    for form, as_text in [("base64", True), ("numbers", False)]:
        rates = [
            [
                fill(kind(http, f"{form}{turn}", metric), work.vectors, as_text)
                for kind, http in [(Hashkin, ours), (Chroma, theirs)]
            ]
            for turn in range(ROUNDS)
        ]
        own, other = np.median(rates, axis=0)
        yield [form, f"{own:,.0f}", f"{other:,.0f}", f"{own / other:.1f}"]


def queries(entrants: dict[str, tuple], work: Workload, seconds: int):
    """Entrants take turns, so that a slow spell of the machine falls on all of them."""
    rates = {name: [] for name in entrants}
    for _ in range(ROUNDS):
        for name, (store, bodies) in entrants.items():
            rates[name].append(drive(f"{store.http.base_url}{store.query_path}", bodies, seconds))
    yield ["Server", *RATE_HEADINGS, "P@10", "Recall@10"]
    for name, (store, bodies) in entrants.items():
        rate = statistics.median_low(rates[name])
        if name == EMPTY:
            yield [name, *rate.cells(), "", ""]
            continue
        found = np.array([store.rows_found(body) for body in bodies])
        precision = (work.labels[found] == work.query_labels[:, None]).mean()
        recall = (found[:, :, None] == work.nearest[:, None]).any(axis=2).mean()
        yield [name, *rate.cells(), f"{precision:.3f}", f"{recall:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="an .npz of vectors and labels")
    parser.add_argument("--metric", default="cosine", choices=["cosine", "l2"])
    parser.add_argument("--seconds", type=int, default=4, help="of load, each round")
    parser.add_argument("--chroma", default="chroma", help="Chroma's program")
    parser.add_argument("--earlier", metavar="PYTHON", help="one with an earlier hashkin, to add")
    add_docs_option(parser)
    options = parser.parse_args()
    work = Workload.of(options.file, options.metric)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(command: str, data: str, probe: str = "/readyz") -> httpx.Client:
            return stack.enter_context(other_server(command, probe, folder / data))

        def trained(http: httpx.Client) -> Hashkin:
            fill(store := Hashkin(http, metric=options.metric), work.vectors)
            label_and_train(store, work)
            wait_until(lambda: not ok(http.get("/stats")).get("indexing"), "it is indexed")
            return store

        server = stack.enter_context(hashkin_server(folder / "hashkin"))
        run_chroma = f"{options.chroma} run --path {{data}} --host 127.0.0.1 --port {{port}}"
        chroma = start(run_chroma, "chroma", "/api/v2/heartbeat")
        ours, entrants = trained(server.http), {}
        stores = {"hashkin": ours}
        if options.earlier:
            serve = f"{options.earlier} -P -m hashkin serve --port {{port}}"
            http = start(f"{serve} --workers {os.cpu_count()}", "earlier")
            stores[f"hashkin {ok(http.get('/openapi.json'))['info']['version']}"] = trained(http)
        for mode in ("semantic", "similar"):
            bodies = [ours.query_body(query, mode=mode) for query in work.queries]
            entrants |= {f"{name}, `{mode}`": (store, bodies) for name, store in stores.items()}
        stand_in = f"{sys.executable} -m benchmarks.stand_ins"
        routed = Hashkin(start(f"{stand_in} routed {{port}}", "hashkin"))
        entrants["hashkin, `similar`, through FastAPI's router"] = routed, bodies
        entrants[EMPTY] = Hashkin(start(f"{stand_in} empty {{port}}", "empty")), bodies
        for breadth in (100, 30, 10):
            theirs = Chroma(chroma, f"ef{breadth}", options.metric, breadth)
            fill(theirs, work.vectors)
            bodies = list(map(theirs.query_body, work.queries))
            entrants[f"Chroma, ef_search {breadth}"] = theirs, bodies
        publish(options, "queries", queries(entrants, work, options.seconds))
        publish(options, "writes", writes(server.http, chroma, work, options.metric))


if __name__ == "__main__":
    main()
