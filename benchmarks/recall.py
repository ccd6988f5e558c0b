"""The recall that new queries get for the recall asked, also where that is hard.

It uses the sets that benchmarks.neighbours has made.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.neighbours.ours import filed, unfitted
from benchmarks.neighbours.sets import NAMES, K, VectorSet, parser_for
from benchmarks.reporting import publish
from benchmarks.timing import seconds_each, using_cores
from hashkin.index import Changes, Index, Search, Selection
from hashkin.index.fitting import fitted, is_due
from hashkin.index.plan import Plan, Route, usual_caution
from hashkin.index.rounding import normalised

RECALLS = (0.9, 0.975, 0.99)
COPIES, COPY_NOISE = 12, 0.01
# Cases that take several fits use no more items than this.
MOST_REFITTED = 240_000
CLUSTERS, CLUSTERS_KEPT = 10, 2
MARGINS = (0.5, 1, 1.5, 2, 2.5)
NO_KEYS = np.zeros(0, np.int64)

Case = tuple[Index, np.ndarray, Selection | None]


def written(index: Index, keys: np.ndarray, vectors: np.ndarray, steps: int) -> Index:
    """The index after these writes, fitted anew whenever a server would."""
    changes = 0
    for part in np.array_split(np.arange(len(keys)), steps):
        index = index.changed(Changes(keys[part], vectors[part], None, None, NO_KEYS))
        if is_due(index, changes := changes + len(part)):
            index, changes = fitted(index, index.fit.version + 1), 0
    return index


def as_stored(data: VectorSet, index: Index) -> Case:
    return index, data.queries, None


def with_copies(data: VectorSet, _: Index) -> Case:
    random, count = np.random.default_rng(0), min(len(data.vectors), MOST_REFITTED) // COPIES
    vectors = np.repeat(random.choice(data.vectors, count, replace=False), COPIES, axis=0)
    noise = normalised(random.standard_normal(vectors.shape, np.float32))
    vectors += COPY_NOISE * np.linalg.norm(vectors, axis=1, keepdims=True) * noise
    return fitted(unfitted(vectors, data.metric)), data.queries, None


def with_filter(data: VectorSet, index: Index) -> Case:
    """Only two of ten k-means clusters pass, and the queries are those of the other eight."""
    clusters = KMeans(CLUSTERS, random_state=0).fit(data.vectors[:: len(data.vectors) // 5000])
    allowed = index.select(np.flatnonzero(clusters.predict(data.vectors) < CLUSTERS_KEPT))
    return index, data.queries[clusters.predict(data.queries) >= CLUSTERS_KEPT], allowed


def half_deleted(data: VectorSet, index: Index) -> Case:
    removed = np.random.default_rng(0).permutation(len(index))[::2]
    index = index.changed(Changes(NO_KEYS, data.vectors[:0], None, None, removed))
    return index, data.queries, None


def grown_tenfold(data: VectorSet, _: Index) -> Case:
    vectors = data.vectors[:MOST_REFITTED]
    keys, first = np.arange(len(vectors)), len(vectors) // 10
    index = fitted(unfitted(vectors[:first], data.metric))
    return written(index, keys[first:], vectors[first:], 9), data.queries, None


def all_replaced(data: VectorSet, _: Index) -> Case:
    """A rotation of the same vectors stands for another embedder's."""
    vectors, random = data.vectors[: MOST_REFITTED // 2], np.random.default_rng(0)
    rotation = np.linalg.qr(random.standard_normal(2 * vectors.shape[1:], np.float32)).Q
    index = fitted(unfitted(vectors @ rotation, data.metric))
    return written(index, np.arange(len(vectors)), vectors, 3), data.queries, None


def averages(data: VectorSet, index: Index) -> Case:
    return index, sum(np.roll(data.queries, 333 * turn, axis=0) for turn in range(3)) / 3, None


CASES: dict[str, Callable[[VectorSet, Index], Case]] = {
    "As stored": as_stored,
    "Twelve near-copies of each": with_copies,
    "A filter on other clusters": with_filter,
    "Half deleted": half_deleted,
    "Grown tenfold": grown_tenfold,
    "All replaced": all_replaced,
    "Averages of three queries": averages,
}


def recalls_in(index: Index, queries: np.ndarray, allowed: Selection | None) -> Iterator[str]:
    """The mean, and that of the worst tenth of the queries. A tie counts as found."""

    def distances(search: Search) -> np.ndarray:
        return np.array([hits.distances for hits in index.search(queries, search, allowed)])

    farthest = distances(Search(K, "exact"))[:, -1:]
    for recall in RECALLS:
        found = np.sort((distances(Search(K, "similar", recall=recall)) <= farthest).mean(axis=1))
        yield f"{found.mean():.3f} ({found[: len(found) // 10].mean():.2f})"


def seconds_a_query(data: VectorSet, calls: dict) -> dict:
    with using_cores(1):
        return seconds_each(calls, list(data.queries[:, None]))


def reaching(data: VectorSet, index: Index, margin: float, recall: float) -> Callable | None:
    """The search with this margin and the least reach that gives these very queries the recall."""
    low, high, found = -2.0, 12.0, None
    for _ in range(8):
        middle, caution = (low + high) / 2, usual_caution(index.dimensions)
        plan = Plan(Route.CASCADE, K, reach=np.exp(middle), margin=margin, caution=caution)
        nearest = index.prepare(plan, NO_KEYS).nearest
        if data.recalls(nearest(data.queries)[0]).mean() >= recall:
            high, found = middle, nearest
        else:
            low = middle
    return found


def share_of_tuned(data: VectorSet, index: Index, asked: float) -> str:
    search = Search(K, "similar", recall=asked)
    recall = data.recalls(index.nearest(data.queries, search)[0]).mean()
    calls = {margin: own for margin in MARGINS if (own := reaching(data, index, margin, recall))}
    seconds = seconds_a_query(data, calls | {"asked": lambda query: index.nearest(query, search)})
    return f"{min(seconds.values()) / seconds['asked']:.0%}"


def growth(data: VectorSet, folder: Path) -> Iterator[list[str]]:
    """A tenth of the set and the whole, on one core, each at the default recall."""
    indexes, builds, search = {}, {}, Search(K, "similar", recall=0.975)
    for vectors in data.vectors[::10].copy(), data.vectors:
        started, count = time.perf_counter(), len(vectors)
        with using_cores(1):
            indexes[count] = filed(fitted(unfitted(vectors, data.metric)), folder / str(count))
        builds[count] = time.perf_counter() - started
    calls = {count: lambda q, own=own: own.nearest(q, search) for count, own in indexes.items()}
    (few, many), queries = builds, seconds_a_query(data, calls)
    yield ["Items", f"{few:,}", f"{many:,}", "Ratio"]
    for title, seconds, unit, scale in ("Build", builds, "s", 1), ("A query", queries, "µs", 1e6):
        cells = (f"{scale * own:.3g} {unit}" for own in seconds.values())
        yield [title, *cells, f"{seconds[many] / seconds[few]:.1f}"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tables", nargs="+", choices=["cases", "tuning", "growth"])
    options = parser.parse_args()
    wanted, headings = options.tables or ["cases", "tuning", "growth"], list(map(str, RECALLS))
    cases, tuning = [["Set", "Case", *headings]], [["Set", *headings]]
    with TemporaryDirectory(dir=options.cache) as folder:
        for name in NAMES if wanted != ["growth"] else ():
            data = VectorSet.load(options.cache, name)
            index = filed(fitted(unfitted(data.vectors, data.metric)), Path(folder, name))
            for title, case in CASES.items() if "cases" in wanted else ():
                cases.append([name, title, *recalls_in(*case(data, index))])
            if "tuning" in wanted:
                tuning.append([name, *(share_of_tuned(data, index, own) for own in RECALLS)])
        publish(options, "recall-cases", cases)
        publish(options, "recall-tuning", tuning)
        if "growth" in wanted:
            publish(options, "growth", growth(VectorSet.load(options.cache, "sift"), Path(folder)))


if __name__ == "__main__":
    main()
