"""Peak memory and speed of `hashkin import`, on a file and on one ten times larger.

python -m benchmarks.importing [--items 30000] [--format csv]...
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import h5py
import numpy as np
import orjson
import pyarrow as arrow
from pyarrow import csv, parquet
from scipy.io import savemat

from benchmarks.commands import hashkin
from benchmarks.reporting import add_docs_option, publish
from hashkin.arrays import Floats, Integers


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
    """The file's megabytes, and the command's peak megabytes until indexing, and its seconds."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((count, dimensions), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"items.{kind}")
        FORMATS[kind](path, vectors, rng.integers(10, size=count))
        run = hashkin("import", path, data=Path(folder, "data"))
        return path.stat().st_size / 1e6, run.megabytes_before_indexing, run.seconds


def table(kinds: Iterable[str], items: int, dimensions: int):
    counts = items, 10 * items
    yield ["Format", *(f"Peak, {count:,} items" for count in counts), "Larger file", "Its time"]
    for kind in kinds:
        (_, small, _), (size, large, seconds) = (measure(kind, n, dimensions) for n in counts)
        yield [kind, *(f"{own:.0f} MB" for own in (small, large, size)), f"{seconds:.1f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=30_000, help="in the smaller file")
    parser.add_argument("--dimensions", type=int, default=128)
    parser.add_argument("--format", action="append", choices=FORMATS)
    add_docs_option(parser)
    asked = parser.parse_args()
    rows = table(asked.format or FORMATS, asked.items, asked.dimensions)
    publish(asked, "importing", rows, "importing.md")


if __name__ == "__main__":
    main()
