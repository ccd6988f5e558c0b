"""Each mode under the default model, one query a call on one core, with 1,000 labels.

It uses the labelled sets that benchmarks.neighbours has made.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.neighbours.ours import filed
from benchmarks.neighbours.sets import K, VectorSet, parser_for, path_of
from benchmarks.reporting import publish
from benchmarks.timing import seconds_each, using_cores
from hashkin.index import Index, Search, Vectors
from hashkin.index.fitting import fitted
from hashkin.trainer import Auto
from hashkin.trainer.data import TrainingSet
from hashkin.trainer.pipeline import train

SETS, MODES, LABELLED = ("mnist", "patches"), ("semantic", "similar", "hash"), 1000


def trained(data: VectorSet, labels: np.ndarray) -> Index:
    keys = np.arange(len(labels))
    given = np.sort(np.random.default_rng(0).choice(keys, LABELLED, replace=False))
    names = labels[given].astype(str).tolist()
    return train(
        Auto(), TrainingSet.of(data.metric, Vectors(data.vectors), keys, given, names)
    ).index


def nearest_kin(
    index: Index, queries: np.ndarray, labels: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """Each query's nearest items of its own class."""
    kin = np.empty((len(queries), K), np.int64)
    for label in np.unique(own):
        allowed = index.select(np.flatnonzero(labels == label))
        found = index.search(queries[own == label], Search(K, "exact"), allowed)
        kin[own == label] = [hits.keys for hits in found]
    return kin


def rows_of(cache: Path, name: str) -> Iterator[list[str]]:
    data = VectorSet.load(cache, name)
    with np.load(path_of(cache, name)) as file:
        labels, own = file["labels"], file["query_labels"]
    with TemporaryDirectory(dir=cache) as folder:
        index = filed(fitted(trained(data, labels)), Path(folder))
        calls = {mode: partial(index.search, search=Search(K, mode)) for mode in MODES}
        with using_cores(1):
            seconds = seconds_each(calls, list(data.queries[:, None]))
        kin = nearest_kin(index, data.queries, labels, own)
        for mode in MODES:
            keys, _ = index.nearest(data.queries, Search(K, mode))
            shares = labels[keys] == own[:, None], (keys[..., None] == kin[:, None]).any(axis=2)
            cells = (f"{share.mean():.3f}" for share in (*shares, data.recalls(keys)))
            yield [name, f"`{mode}`", f"{1 / seconds[mode]:,.0f}", *cells]


def main() -> None:
    options = parser_for(__doc__).parse_args()
    rows = [row for name in SETS for row in rows_of(options.cache, name)]
    publish(
        options, "modes", [["Set", "Mode", "Queries/s", "P@10", "Kin recall", "Recall@10"], *rows]
    )


if __name__ == "__main__":
    main()
