"""`hashkin.open` beside Chroma and LanceDB, with no server: python -m benchmarks.in_process

It takes the first items of a set that `python -m benchmarks.neighbours` has made.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import chromadb
import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import IvfFlat, IvfHnswSq, IvfRq, IvfSq

import hashkin
from benchmarks.neighbours.entrant import steps
from benchmarks.neighbours.ours import Hashkin
from benchmarks.neighbours.sets import NAMES, K, VectorSet, parser_for, true_neighbours
from benchmarks.reporting import publish
from benchmarks.services import metadata_of
from benchmarks.timing import seconds_each, using_cores

RECALLS = (0.95, 0.99)
BATCH = 5_000
TIMED_QUERIES = 300
LANCE_INDEXES = {
    IvfHnswSq: {"ef": steps(20, 640)},
    IvfRq: {"nprobes": steps(2, 256)},
    IvfSq: {"nprobes": steps(2, 256)},
    IvfFlat: {"nprobes": steps(2, 256)},
}


class Setting(NamedTuple):
    label: str
    query: Callable[[np.ndarray], list[str]]
    """The ids, once the store has also handed over the metadata."""


Curve = Iterator[Setting]
"""One build's settings, from the fastest to the most thorough."""


def hashkin_curve(client: hashkin.Client) -> Curve:
    def query(recall: float, vector: np.ndarray) -> list[str]:
        return client.query(vector, K, mode="similar", recall=recall).ids

    for recall in (1 - np.geomspace(0.2, 0.001, 24)).round(4).tolist():
        yield Setting(f"recall={recall}", partial(query, recall))


def chroma_curve(folder: Path, data: VectorSet) -> Curve:
    def opened() -> chromadb.ClientAPI:
        chromadb.api.client.SharedSystemClient.clear_system_cache()
        return chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))

    def query(collection: chromadb.Collection, vector: np.ndarray) -> list[str]:
        return collection.query(vector, n_results=K, include=["metadatas", "distances"])["ids"][0]

    collection = opened().get_or_create_collection("items", embedding_function=None)
    for start in range(collection.count(), len(data.vectors), BATCH):
        rows = range(len(data.vectors))[start : start + BATCH]
        collection.add(list(map(str, rows)), data.vectors[rows], list(map(metadata_of, rows)))
    for breadth in steps(10, 640):
        collection.modify(configuration={"hnsw": {"ef_search": breadth}})
        collection = opened().get_collection("items")  # a loaded graph keeps its old setting
        query(collection, data.queries[0])
        yield Setting(f"ef_search={breadth}", partial(query, collection))


def lance_curve(folder: Path, data: VectorSet, index: type) -> Curve:
    def query(options: dict[str, int], vector: np.ndarray) -> list[str]:
        search = table.search(vector).limit(K).select(["id", *metadata_of(0), "_distance"])
        for name, value in options.items():
            search = getattr(search, name)(value)
        return search.to_arrow()["id"].to_pylist()

    database, kind = lancedb.connect(folder), index.__name__
    if (folder / f"{kind}.lance").exists():
        table = database.open_table(kind)
    else:
        rows = [{"id": str(row)} | metadata_of(row) for row in range(len(data.vectors))]
        vectors = pa.FixedSizeListArray.from_arrays(data.vectors.ravel(), data.vectors.shape[1])
        table = database.create_table(
            kind, pa.Table.from_pylist(rows).append_column("vector", vectors)
        )
    if not table.list_indices():
        lists = None if index is IvfHnswSq else round(len(data.vectors) ** 0.5)
        table.create_index("vector", config=index(distance_type="l2", num_partitions=lists))
    ((name, values),) = LANCE_INDEXES[index].items()
    for value in values:
        options = {name: value} | ({"refine_factor": 4} if index is IvfRq else {})
        label = ", ".join(f"{name}={value}" for name, value in options.items())
        yield Setting(f"{kind}, {label}", partial(query, options))


def first_reaching(curve: Curve, data: VectorSet) -> dict[float, tuple[Setting, float]]:
    """For each recall that the curve reaches, its first setting to do so, and what that gives."""
    found = {}
    for setting in curve:
        rows = [list(map(int, setting.query(vector))) for vector in data.queries[:TIMED_QUERIES]]
        recall = data.recalls([own + [-1] * (K - len(own)) for own in rows]).mean()
        found = {wanted: (setting, recall) for wanted in RECALLS if recall >= wanted} | found
        if len(found) == len(RECALLS):
            break
    return found


def single_queries(curves: list[tuple[str, Curve]], data: VectorSet):
    reached = [(store, first_reaching(curve, data)) for store, curve in curves]
    yield [
        "Recall sought",
        "Store",
        "Its fastest setting",
        "Recall@10",
        "Queries/s",
        "hashkin's lead",
    ]
    for wanted in RECALLS:
        entrants = {(store, *own[wanted]) for store, own in reached if wanted in own}
        seconds = seconds_each(
            {own: own[1].query for own in entrants}, data.queries[:TIMED_QUERIES]
        )
        fastest = {own[0]: own for own in sorted(entrants, key=seconds.get, reverse=True)}
        for store in filter(fastest.__contains__, dict(curves)):
            _, setting, recall = own = fastest[store]
            lead = seconds[own] / seconds[fastest["hashkin"]]
            cells = (
                f"{recall:.3f}",
                f"{1 / seconds[own]:,.0f}",
                f"{lead:.1f}" * (store != "hashkin"),
            )
            yield [str(wanted), store, setting.label, *cells]


def batches(client: hashkin.Client, data: VectorSet, folder: Path):
    (bare := Hashkin(data)).build(folder)
    yield ["Recall asked", "Cores", "`nearest`, queries/s", "The index alone", "Share"]
    for recall in RECALLS:
        for cores in (1, 2):
            calls = {
                "ours": partial(client.nearest, recall=recall),
                "bare": bare.finders(recall)[1],
            }
            with using_cores(cores):
                seconds = seconds_each(calls, [data.queries] * 8)
            rates = [f"{len(data.queries) / own:,.0f}" for own in seconds.values()]
            yield [str(recall), str(cores), *rates, f"{seconds['bare'] / seconds['ours']:.0%}"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--set", default="patches", choices=NAMES)
    parser.add_argument("--items", type=int, default=100_000)
    options = parser.parse_args()
    whole = VectorSet.load(options.cache, options.set)
    vectors = whole.vectors[: options.items]
    data = replace(whole, vectors=vectors, truth=true_neighbours(vectors, whole.queries))
    kept = options.cache / "stores" / f"{data.name}-{len(vectors)}-{data.fingerprint}"
    with tempfile.TemporaryDirectory() as folder, hashkin.open(Path(folder, "data")) as client:
        rows = range(len(vectors))
        columns = pa.Table.from_pylist(list(map(metadata_of, rows)))
        lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        client.load(columns.append_column("vector", lists), metric=data.metric)
        curves = [("hashkin", hashkin_curve(client))]
        curves += [("Chroma", chroma_curve(kept / f"chroma-{chromadb.__version__}", data))]
        lance = kept / f"lancedb-{lancedb.__version__}"
        curves += [("LanceDB", lance_curve(lance, data, index)) for index in LANCE_INDEXES]
        publish(options, "in-process", single_queries(curves, data))
        publish(options, "nearest", batches(client, data, Path(folder)))


if __name__ == "__main__":
    main()
