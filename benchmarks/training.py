"""Time importing, training and evaluating on MNIST, each as a command of its own.

python benchmarks/training.py FOLDER, where FOLDER holds mnist.npz (see benchmarks/papers.py).
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

# A child inherits its parent's peak, so a small process in between starts the command.
_MEASURE = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
printed = json.loads(subprocess.check_output(sys.argv[1:]))
seconds, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([printed, seconds, usage.ru_utime + usage.ru_stime, peak]))
"""
EVALUATIONS = (
    *(f"--method {name}" for name in ("bdchr", "grh")),
    "--method grh --param kernel=rbf",
    *(f"--method {name}" for name in ("ksh", "dch", "itq", "auto", "exact", "classifier")),
)


def measure(command, *unshown):
    """Prints a row: the command, its training's and its whole seconds, and its peak memory."""
    name, *options = command.split()
    hashkin = [sys.executable, "-m", "hashkin", name, *unshown, *options, "--json"]
    output = subprocess.check_output([sys.executable, "-c", _MEASURE, *hashkin])
    printed, seconds, cpu_seconds, peak = json.loads(output)
    training = (
        printed[0]["train_seconds"] if name == "evaluate" else printed.get("training_seconds")
    )
    times = (f"{value:.1f} s" if value else "" for value in (training, seconds, cpu_seconds))
    print(f"| `{command}` | {' | '.join(times)} | {peak / 1e6:.0f} MB |", flush=True)


def save_database(source, target):
    """69,000 of the images, 1,000 of them labelled."""
    with np.load(source) as mnist:
        rows = np.random.default_rng(0).permutation(len(mnist["labels"]))[1000:]
        labels = mnist["labels"][rows].astype(int)
        labels[1000:] = -1
        np.savez(target, vectors=mnist["vectors"][rows], labels=labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    mnist = parser.parse_args().folder / "mnist.npz"
    print("| Command | Training | In all | CPU | Peak memory |\n|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        data = "--data", f"{scratch}/data", "--database", f"sqlite:///{scratch}/items.db"
        save_database(mnist, f"{scratch}/items.npz")
        measure("import", f"{scratch}/items.npz", *data)
        measure("train --method bdchr", *data)
    for options in EVALUATIONS:
        measure(f"evaluate {options}", str(mnist))


if __name__ == "__main__":
    main()
