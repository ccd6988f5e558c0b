"""Time importing, training and evaluating on MNIST, each as a command of its own."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.commands import hashkin
from benchmarks.reporting import add_docs_option, publish

TRAININGS = ("auto", "bdchr", "grh", "grh --param kernel=rbf")
EVALUATIONS = ("auto", "bdchr", "grh", "grh --param kernel=rbf", "ksh", "exact")


def row(title: str, *arguments: object, data: Path) -> list[str]:
    run = hashkin(*arguments, data=data)
    learning = f"{run.printed[0]['train_seconds']:.1f} s" if arguments[0] == "evaluate" else ""
    return [title, f"{run.seconds:.1f} s", f"{run.peak_megabytes:,.0f} MB", learning]


def save_database(source: Path, target: Path, labelled: int) -> None:
    """69,000 of the images."""
    with np.load(source) as mnist:
        rows = np.random.default_rng(0).permutation(len(mnist["labels"]))[1000:]
        labels = mnist["labels"][rows].astype(int)
        labels[labelled:] = -1
        np.savez(target, vectors=mnist["vectors"][rows], labels=labels)


def table(mnist: Path, scratch: Path):
    yield ["Command", "Time", "Peak memory", "Learning and encoding"]
    file, few, every = scratch / "items.npz", scratch / "few", scratch / "every"
    save_database(mnist, file, labelled=1000)
    yield row("`import`", "import", file, data=few)
    for method in TRAININGS:
        command = f"train --method {method}"
        yield row(f"`{command}`", *command.split(), "--activate", "always", data=few)
    yield row("`train`, and compare with the active model", "train", data=few)
    save_database(mnist, file, labelled=69_000)
    hashkin("import", file, data=every)
    yield row("`train`, with every item labelled", "train", data=every)
    for method in EVALUATIONS:
        command = f"evaluate --method {method}"
        yield row(f"`{command}`", *command.split(), mnist, data=few)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="an .npz with MNIST's `vectors` and `labels`")
    add_docs_option(parser)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        publish(options, "training", table(options.mnist, Path(scratch)))


if __name__ == "__main__":
    main()
