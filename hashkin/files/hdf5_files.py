"""Items from HDF5 files, such as those of ann-benchmarks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hashkin.errors import import_extra
from hashkin.files.named_arrays import Archive, StoredArray, read_arrays, sliced
from hashkin.files.options import ReadOptions
from hashkin.files.source import Contents
from hashkin.files.values import metric_named


def read_hdf5(path: Path, options: ReadOptions) -> Contents:
    h5py = import_extra("h5py", "files")

    @contextmanager
    def opened() -> Iterator[Archive]:
        arrays: dict[str, StoredArray] = {}

        def visit(name: str, node: Any) -> None:
            if isinstance(node, h5py.Dataset) and node.shape:
                arrays[name] = sliced(node, "S" if h5py.check_string_dtype(node.dtype) else None)

        with h5py.File(path, "r") as file:
            file.visititems(visit)
            yield Archive(arrays, metric_named(file.attrs.get("distance")))

    return read_arrays(opened, options)
