"""The scan of packed codes beside FAISS's binary indexes, for the 100 nearest.

Both sides search the same codes with the same number of threads, and must agree on the distances.
"""

import bisect
import itertools
from dataclasses import replace
from functools import partial

import faiss
import numpy as np

from benchmarks.million import MILLION
from benchmarks.prepared import Prepared, parser_for
from benchmarks.reporting import publish
from benchmarks.timing import milliseconds, seconds_each, using_cores
from hashkin.arrays import Bytes
from hashkin.index import Index, Vectors, partition
from hashkin.index.partitions import usual_radius
from hashkin.kernel.parallel import core_count
from hashkin.model import Affine, Encoding, Model, Partitions, Table

K = 100
RECALL = 0.99
FAISS_LISTS = (1024, 2048, 4096, 8192)


def index_of(codes: Bytes, centres: Bytes | None = None) -> Index:
    """An index of codes alone."""
    count, bits = len(codes), 8 * codes.shape[1]
    planes, partitions = Affine(np.ones((1, bits), np.float32)), None
    if centres is not None:
        partitions = Partitions(centres, {"hash": 1})
    tables = (Table(bits, "likeness"),)
    model = Model("codes", "l2", 1, (), planes, tables, partitions=partitions)
    encoding = Encoding(codes, np.zeros((count, 0), np.uint16), np.zeros((count, 0), np.float16))
    vectors = Vectors(np.zeros((count, 1), np.float32))
    return Index.build("l2", np.arange(count), vectors, model, encoding)


def distances(index: Index, queries: Bytes, *, exhaustive: bool = False) -> np.ndarray:
    return np.array([h.distances for h in index.nearest_codes(queries, K, exhaustive=exhaustive)])


def flat_rivals(codes: Bytes) -> dict:
    """FAISS selects with a heap or by counting, and the faster counts."""
    rivals = {}
    for use_heap in (True, False):
        flat = faiss.IndexBinaryFlat(8 * codes.shape[1])
        flat.add(codes)
        flat.use_heap = use_heap
        rivals[f"flat {use_heap}"] = lambda some, flat=flat: flat.search(some, K)
    return rivals


def fastest(times: dict, kind: str) -> float:
    return min(seconds for name, seconds in times.items() if name.startswith(kind))


def every_code(codes: Bytes, queries: Bytes):
    headings = "`IndexBinaryFlat`", "hashkin", "Ratio", "Unsorted", "Ratio", "Read"
    yield ["Bits", "Queries a call", "Threads", *headings]
    for width in (32, 20):
        own, asked = (np.ascontiguousarray(array[:, -width:]) for array in (codes, queries))
        indexes = {"sorted": index_of(own, partition(own, seed=0)), "unsorted": index_of(own)}
        calls, words = flat_rivals(own), own.reshape(-1).view(np.uint32)
        for search, index in itertools.product(calls.values(), indexes.values()):
            assert (search(asked[:200])[0] == distances(index, asked[:200], exhaustive=True)).all()
        for name, index in indexes.items():
            calls[name] = partial(index.nearest_codes, count=K, exhaustive=True)
        calls["read"] = lambda _, words=words: words.max()
        for batch, cores in [(1, 1), (1, core_count()), (100, 1), (100, core_count())]:
            with using_cores(cores):
                times = seconds_each(
                    calls, np.split(asked[: max(100, 2 * batch)], 100 if batch == 1 else 2)
                )
            theirs = fastest(times, "flat")
            cells = [milliseconds(theirs / batch)]
            for name in indexes:
                cells += milliseconds(times[name] / batch), f"{theirs / times[name]:.1f}"
            read = milliseconds(times["read"]) if batch == 1 else ""
            yield [str(8 * width), str(batch), str(cores), *cells, read]


def fewest_probes(find, farthest: np.ndarray) -> tuple[int, float]:
    """The fewest at which `find(probes)` reaches the recall, and that recall. Ties count."""

    def recall(probes: int) -> float:
        return float((find(probes) <= farthest).mean())

    probes = 1 + bisect.bisect_left(range(1, 256), RECALL, key=recall)
    return probes, recall(probes)


def our_partitions(codes: Bytes, queries: Bytes):
    """The search at the fewest probes that do, a description of it, and each query's bound."""
    index = index_of(codes, centres := partition(codes, seed=0))
    farthest = distances(index, queries, exhaustive=True)[:, -1:]
    radius = usual_radius(codes[::1000], centres)

    def probing(probes: int) -> Index:
        partitions = Partitions(centres, {"hash": probes}, radius)
        return index.tuned(replace(index.model, partitions=partitions))

    probes, recall = fewest_probes(lambda count: distances(probing(count), queries), farthest)
    tuned = probing(probes)
    return lambda one: tuned.nearest_codes(one, K), (probes, len(centres), recall), farthest


def faiss_partitions(codes: Bytes, queries: Bytes, farthest: np.ndarray, lists: int):
    """With FAISS's heap: selecting by counting finds nothing in this index (FAISS 1.16)."""
    bits = 8 * codes.shape[1]
    index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(bits), bits, lists)
    index.cp.max_points_per_centroid = 64
    index.train(codes)
    index.add(codes)

    def find(probes: int) -> np.ndarray:
        index.nprobe = probes
        return index.search(queries, K)[0]

    probes, recall = fewest_probes(find, farthest)
    return lambda one: index.search(one, K), (probes, lists, recall)


def partitioned(codes: Bytes, ten_times: Bytes, queries: Bytes):
    calls, settings = {}, {}
    calls["ours"], settings["ours"], farthest = our_partitions(codes, queries)
    calls["large"], settings["large"], _ = our_partitions(ten_times, queries)
    for lists in FAISS_LISTS:
        name = f"ivf {lists}"
        calls[name], settings[name] = faiss_partitions(codes, queries, farthest, lists)
    with using_cores(1):
        times = seconds_each(calls, queries[:, None])
        flat = fastest(seconds_each(flat_rivals(codes), queries[:100, None]), "flat")
    best = min((name for name in times if name.startswith("ivf")), key=times.get)
    yield ["Index", "Codes", "Partitions scanned", "Recall", "A query", "Ratio"]
    for title, count, name in [
        ("hashkin", len(codes), "ours"),
        ("`IndexBinaryIVF`", len(codes), best),
        ("hashkin", len(ten_times), "large"),
    ]:
        probes, lists, recall = settings[name]
        cells = f"{probes} of {lists:,}", f"{recall:.3f}", milliseconds(times[name])
        yield [title, f"{count:,}", *cells, f"{times[name] / times['ours']:.1f}"]
    cells = "All", "1", milliseconds(flat), f"{flat / times['ours']:.0f}"
    yield ["`IndexBinaryFlat`", f"{len(codes):,}", *cells]


def main() -> None:
    options = parser_for(__doc__).parse_args()
    prepared = Prepared(options.mnist, options.cache)
    index = prepared.index(MILLION)
    codes, queries = (
        index.encoding_of(index.keys()).codes,
        index.model.encode(prepared.queries).codes,
    )
    publish(options, "every-code", every_code(codes, queries))
    publish(options, "partitions", partitioned(codes, prepared.rotated_codes(MILLION), queries))


if __name__ == "__main__":
    main()
