"""Precision at 10 on a folder of photographs, one subfolder a class, by the real commands.

python -m benchmarks.photographs FOLDER [--labels 10]... [--seeds 5]

A fifth of the photographs are queries, and stay out of the collection. An .npz export of the
imported folder may stand in for FOLDER, to save embedding it again.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.commands import hashkin
from benchmarks.reporting import add_docs_option, publish
from hashkin.arrays import Floats

MODES = ("exact", "semantic")


def embedded(source: Path, scratch: Path) -> tuple[Floats, NDArray[np.str_]]:
    if source.is_dir():
        hashkin("import", source, data=scratch)
        source = scratch / "all.npz"
        hashkin("export", source, data=scratch)
    with np.load(source) as archive:
        classed = archive["labels"] != ""
        return archive["vectors"][classed], archive["labels"][classed]


def trial(vectors: Floats, classes: NDArray[np.str_], labels_each: int, seed: int) -> list[float]:
    """Each mode's precision at 10 on one random split."""
    order = np.random.default_rng(seed).permutation(len(classes))
    queries, stored = np.split(order, [min(1000, len(order) // 5)])
    labels = np.full_like(classes[stored], "")
    for name in np.unique(classes):
        labels[np.flatnonzero(classes[stored] == name)[:labels_each]] = name
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        np.savez(data / "items.npz", vectors=vectors[stored], labels=labels)
        np.save(data / "queries.npy", vectors[queries])
        hashkin("import", data / "items.npz", "--metric", "cosine", data=data)
        hashkin("train", "--seed", seed, data=data)
        answers = [
            hashkin("query", data / "queries.npy", "--mode", mode, data=data).printed
            for mode in MODES
        ]
    found = [[[int(hit["id"]) for hit in hits] for hits in one["results"]] for one in answers]
    return [float(np.mean(classes[stored[rows]] == classes[queries, None])) for rows in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=int, action="append", help="labels a class (default 10)")
    parser.add_argument("--seeds", type=int, default=5)
    add_docs_option(parser)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        vectors, classes = embedded(asked.folder, Path(scratch))
    rows = [["Labels a class", *(f"`{mode}`" for mode in MODES)]]
    for labels_each in asked.labels or [10]:
        trials = [trial(vectors, classes, labels_each, seed) for seed in range(asked.seeds)]
        cells = [f"{own.mean():.3f} ± {own.std():.3f}" for own in np.transpose(trials)]
        rows.append([str(labels_each), *cells])
    publish(asked, "flowers", rows, "photographs.md")


if __name__ == "__main__":
    main()
