"""Peak memory and speed of `hashkin import`, on a file and on one ten times larger.

python -m benchmarks.importing [--items 30000] [--format csv]...
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
import orjson
import pyarrow as arrow
from pyarrow import csv, parquet
from scipy.io import savemat

from hashkin.arrays import Floats, Integers

# A child inherits its parent's peak, so a small process in between starts the command.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_utime + usage.ru_stime)
"""


def save_csv(path: Path, vectors: Floats, labels: Integers) -> None:
    numbers = {f"f{at}": column for at, column in enumerate(vectors.T)}
    csv.write_csv(arrow.table({"id": np.arange(len(labels)), "label": labels} | numbers), path)


def save_json_lines(path: Path, vectors: Floats, labels: Integers) -> None:
    with path.open("wb") as stream:
        for row, (vector, label) in enumerate(zip(vectors, labels, strict=True)):
            item = {"id": row, "label": label, "vector": vector}
            stream.write(orjson.dumps(item, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")


def save_parquet(path: Path, vectors: Floats, labels: Integers) -> None:
    lists = arrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    columns = {"id": np.arange(len(labels)), "label": labels, "vector": lists}
    parquet.write_table(arrow.table(columns), path)


def save_fvecs(path: Path, vectors: Floats, _: Integers) -> None:
    np.insert(vectors.view("<i4"), 0, vectors.shape[1], axis=1).tofile(path)


def save_hdf5(path: Path, vectors: Floats, labels: Integers) -> None:
    with h5py.File(path, "w") as file:
        file.update(train=vectors, labels=labels)


def save_matlab_hdf5(path: Path, vectors: Floats, labels: Integers) -> None:
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update(X=vectors.T, Y=labels[None])
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


FORMATS: dict[str, Callable[[Path, Floats, Integers], None]] = {
    "npy": lambda path, vectors, _: np.save(path, vectors),
    "npz": lambda path, vectors, labels: np.savez(path, vectors=vectors, labels=labels),
    "fvecs": save_fvecs,
    "hdf5": save_hdf5,
    "parquet": save_parquet,
    "jsonl": save_json_lines,
    "csv": save_csv,
    "v73.mat": save_matlab_hdf5,
    "v5.mat": lambda path, vectors, labels: savemat(path, {"X": vectors, "Y": labels}),
}


def measure(kind: str, count: int, dimensions: int) -> tuple[float, float, float]:
    """The file's megabytes, and the command's peak megabytes and CPU seconds."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((count, dimensions), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"items.{kind}")
        FORMATS[kind](path, vectors, rng.integers(10, size=count))
        command = [sys.executable, "-m", "hashkin", "import", str(path), "--data", f"{folder}/data"]
        command += ["--database", f"sqlite:///{folder}/items.db"]
        printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *command])
        peak, seconds = map(float, printed.split())
        return path.stat().st_size / 1e6, peak / 1e6, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=30_000, help="in the smaller file")
    parser.add_argument("--dimensions", type=int, default=128)
    parser.add_argument("--format", action="append", choices=FORMATS)
    asked = parser.parse_args()
    counts = asked.items, 10 * asked.items
    print("| Format | Larger file | Peak, {:,} | Peak, {:,} | Items a CPU-second |".format(*counts))
    print("|---|--:|--:|--:|--:|")
    for kind in asked.format or FORMATS:
        (_, small, _), (size, large, seconds) = (measure(kind, n, asked.dimensions) for n in counts)
        rate = round(counts[1] / seconds, -2)
        print(
            f"| {kind} | {size:.0f} MB | {small:.0f} MB | {large:.0f} MB | {rate:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
