"""The whole search in one process, k = 10, beside FAISS's float indexes: one query, one thread."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import faiss
import numpy as np

from benchmarks.prepared import Prepared, parser_for
from benchmarks.reporting import DOCS, publish
from benchmarks.timing import seconds_each, using_cores
from hashkin.index import Search
from hashkin.trainer.evaluation.display import new_figure

K = 10
RECALLS = (0.95, 0.99)
BREADTHS = (10, 12, 14, 16, 18, 20, 24, 28, 32, 40, 48, 64, 96)
CANDIDATES = (20, 30, 40, 50, 70, 100, 150, 250, 500)


@dataclass
class Entrant:
    family: str
    setting: str
    find: Callable[[np.ndarray], np.ndarray]
    build_seconds: float
    index_bytes: int
    """Beyond the vectors, which every entrant keeps."""
    is_default: bool = False
    recall: float = 0
    precision: float = 0
    per_second: float = 0


def ours(prepared: Prepared, count: int) -> Iterator[Entrant]:
    index, seconds = prepared.index(count), prepared.training_seconds(count)
    files = prepared.index_folder(count).path.iterdir()
    size = sum(file.stat().st_size for file in files if file.suffix != ".vectors")
    size += (prepared.folder / f"auto-{count}.model").stat().st_size

    def find(search: Search, query: np.ndarray) -> np.ndarray:
        return index.search(query, search)[0].keys

    for mode in ("semantic", "similar"):
        own = partial(find, Search(K, mode))
        yield Entrant(f"hashkin `{mode}`", "default", own, seconds, size, is_default=True)
    for candidates in CANDIDATES:
        own = partial(find, Search(K, "similar", candidates))
        yield Entrant("hashkin `similar`", f"{candidates} candidates", own, seconds, size)


def built(description: str, vectors: np.ndarray):
    """A search function that takes parameters, the seconds to build, and the index's bytes."""
    started, index = time.perf_counter(), faiss.index_factory(vectors.shape[1], description)
    if description.startswith("HNSW"):
        index.hnsw.efConstruction = 100
    index.train(vectors)
    index.add(vectors)
    seconds, sizes = time.perf_counter() - started, []
    faiss.write_index(index, faiss.PyCallbackIOWriter(lambda b: sizes.append(len(b)) or len(b)))

    def find(parameters: faiss.SearchParameters, query: np.ndarray) -> np.ndarray:
        return index.search(query, K, params=parameters)[1][0]

    return find, seconds, sum(sizes) - vectors.nbytes


def hnsw(vectors: np.ndarray) -> Iterator[Entrant]:
    for links in (16, 32):
        find, *costs = built(f"HNSW{links}", vectors)
        for breadth in BREADTHS:
            own = partial(find, faiss.SearchParametersHNSW(efSearch=breadth))
            yield Entrant("HNSW", f"M {links}, efSearch {breadth}", own, *costs)


def ivf_pq(vectors: np.ndarray) -> Iterator[Entrant]:
    """With the rotation and the 4-bit fast scan that FAISS recommends for speed."""
    for lists in (512, 2048):
        find, *costs = built(f"OPQ64_128,IVF{lists},PQ64x4fs,RFlat", vectors)
        for probes in (4, 6, 8, 12, 16, 24, 32, 48):
            for factor in (3, 5, 8, 16):
                inner = faiss.SearchParametersIVF(nprobe=probes)
                own = faiss.IndexRefineSearchParameters(k_factor=factor, base_index_params=inner)
                setting = f"{probes} of {lists} lists, {factor * K} refined"
                yield Entrant("IVF-PQ", setting, partial(find, own), *costs)


def measure(entrants: list[Entrant], prepared: Prepared, vectors: np.ndarray) -> None:
    queries, labels = prepared.queries, prepared.digits.true_labels(len(vectors))
    nearest = faiss.knn(queries, vectors, K)[1]
    with using_cores(1):
        times = seconds_each(dict(enumerate(own.find for own in entrants)), queries[:, None])
        for place, own in enumerate(entrants):
            found = np.array([own.find(query) for query in queries[:, None]])
            own.recall = (found[:, :, None] == nearest[:, None]).any(axis=2).mean()
            own.precision = (labels[found] == prepared.digits.query_labels[:, None]).mean()
            own.per_second = 1 / times[place]


def table(entrants: list[Entrant]):
    yield ["Index", "Setting", "Queries/s", "P@10", "Recall@10", "Build", "Memory"]
    shown = [own for own in entrants if own.is_default]
    for family in ("hashkin `similar`", "HNSW", "IVF-PQ"):
        for recall in RECALLS:
            able = [own for own in entrants if own.family == family and own.recall >= recall]
            fastest = sorted(able, key=lambda own: own.per_second)[-1:]
            shown += [own for own in fastest if own not in shown]
    for own in shown:
        quality = f"{own.per_second:,.0f}", f"{own.precision:.3f}", f"{own.recall:.3f}"
        costs = f"{own.build_seconds:.0f} s", f"{own.index_bytes / 1e6:.0f} MB"
        yield [own.family, own.setting, *quality, *costs]


def plot(entrants: list[Entrant]) -> None:
    """Each family's best settings: those that no other beats on both recall and speed."""
    figure = new_figure(9, 3.6)
    by_recall, by_precision = figure.subplots(1, 2, sharey=True)
    for family in dict.fromkeys(own.family for own in entrants):
        best = []
        for own in sorted(entrants, key=lambda own: -own.per_second):
            if own.family == family and (not best or own.recall > best[-1].recall):
                best.append(own)
        rates = [own.per_second for own in best]
        by_recall.plot([own.recall for own in best], rates, "o-", label=family.replace("`", ""))
        by_precision.plot([own.precision for own in best], rates, "o")
    by_recall.set(xlabel="Recall@10 of the nearest vectors", ylabel="Queries a second", ylim=0)
    by_precision.set(xlabel="P@10: results of the query's category")
    by_recall.legend(frameon=False)
    for axes in by_recall, by_precision:
        axes.grid(alpha=0.3)
    figure.savefig(DOCS / "images" / "search.png", dpi=90)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--items", type=int, default=276_000)
    options = parser.parse_args()
    prepared = Prepared(options.mnist, options.cache)
    vectors = prepared.digits.items(options.items)
    entrants = [*ours(prepared, options.items), *hnsw(vectors), *ivf_pq(vectors)]
    measure(entrants, prepared, vectors)
    publish(options, "whole-search", table(entrants))
    if options.update_docs:
        plot(entrants)


if __name__ == "__main__":
    main()
