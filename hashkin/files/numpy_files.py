"""NumPy's .npy and .npz, and TEXMEX's .fvecs and .bvecs: raw numbers, read a slice at a time.

Nothing is memory-mapped, because mapped pages count against a process until it lets them go.
"""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from hashkin.errors import InvalidInputError
from hashkin.files.named_arrays import Archive, StoredArray, densified, read_arrays
from hashkin.files.options import ReadOptions
from hashkin.files.source import Array, Contents
from hashkin.files.values import metric_named

METADATA_MEMBER = "metadata.jsonl"
"""Exports keep metadata as lines, since an array would pad every item's to the longest."""

_SPARSE_MEMBERS = {"format.npy", "shape.npy", "data.npy"}
_TEXMEX_TYPES = {".fvecs": "<f4", ".bvecs": "u1"}


class _Npy:
    """One array in the .npy format, in a file or in a member of a zip archive."""

    def __init__(self, stream: IO[bytes], size: int, files: ExitStack) -> None:
        first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        self._shape, self._by_column, self._dtype = read_header(stream)
        self._stream, self._offset, self._files = stream, stream.tell(), files
        needed = self._offset + math.prod(self._shape) * self._dtype.itemsize
        if not self._dtype.hasobject and (size < needed or min(self._shape, default=0) < 0):
            raise InvalidInputError(
                f"it is cut short: an array of shape {self._shape} needs {needed:,} bytes, "
                f"and {size:,} are there"
            )

    def stored(self) -> StoredArray:
        kind = "O" if self._dtype.hasobject else self._dtype.kind
        return StoredArray(self._shape, kind, self._read)

    def _read(self, axis: int, start: int, stop: int) -> Array:
        shape = self._shape[::-1] if self._by_column else self._shape
        axis = len(shape) - 1 - axis if self._by_column else axis
        runs, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :]) * self._dtype.itemsize
        stream = self._stream if runs == 1 else self._seekable
        raw = bytearray()
        for run in range(runs):
            stream.seek(self._offset + (run * shape[axis] + start) * inner)
            raw += stream.read((stop - start) * inner)
        piece = np.frombuffer(raw, self._dtype).reshape(*shape[:axis], -1, *shape[axis + 1 :])
        return piece.T if self._by_column else piece

    @cached_property
    def _seekable(self) -> IO[bytes]:
        """Going back in a zip member reads it again from its start, so unpack it once."""
        if not isinstance(self._stream, zipfile.ZipExtFile):
            return self._stream
        copy = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._stream.seek(0)
        shutil.copyfileobj(self._stream, copy)
        return copy


def read_npy(path: Path, options: ReadOptions) -> Contents:
    @contextmanager
    def opened() -> Iterator[Archive]:
        with ExitStack() as files:
            stream = files.enter_context(path.open("rb"))
            yield Archive({"vectors": _Npy(stream, path.stat().st_size, files).stored()})

    return read_arrays(opened, options)


def read_npz(path: Path, options: ReadOptions) -> Contents:
    @contextmanager
    def opened() -> Iterator[Archive]:
        with ExitStack() as files:
            archive = files.enter_context(zipfile.ZipFile(path))
            if _SPARSE_MEMBERS.issubset(archive.namelist()):
                from scipy.sparse import load_npz

                yield Archive({"vectors": densified(load_npz(path))})
            else:
                yield _members(archive, files)

    return read_arrays(opened, options)


def _members(archive: zipfile.ZipFile, files: ExitStack) -> Archive:
    arrays = {
        member.filename.removesuffix(".npy"): _Npy(
            files.enter_context(archive.open(member)), member.file_size, files
        ).stored()
        for member in archive.infolist()
        if member.filename.endswith(".npy")
    }
    if METADATA_MEMBER in archive.namelist() and "vectors" in arrays:
        lines = files.enter_context(archive.open(METADATA_MEMBER))
        arrays["metadata"] = StoredArray(
            arrays["vectors"].shape[:1],
            "S",
            lambda _, start, stop: np.array(list(islice(lines, stop - start)), dtype=object),
        )
    if "metric" in arrays and (arrays["metric"].shape, arrays["metric"].kind) == ((), "U"):
        del arrays["metric"]
        with archive.open("metric.npy") as stream:
            return Archive(arrays, metric_named(npy.read_array(stream).item()))
    return Archive(arrays)


def read_texmex(path: Path, options: ReadOptions) -> Contents:
    """Each vector is its length as a 32-bit integer, and then its numbers."""
    number, size = np.dtype(_TEXMEX_TYPES[path.suffix.lower()]), path.stat().st_size
    with path.open("rb") as stream:
        dimensions = int.from_bytes(stream.read(4), "little", signed=True)
    if dimensions < 1 or size % (4 + dimensions * number.itemsize):
        raise InvalidInputError(
            f"it is cut short or not a {path.suffix} file: {size:,} bytes are not "
            f"a whole number of vectors of {dimensions:,} numbers"
        )
    record = np.dtype([("length", "<i4"), ("vector", number, (dimensions,))])

    def read(axis: int, start: int, stop: int) -> Array:
        records = np.fromfile(path, record, stop - start, offset=start * record.itemsize)
        if len(odd := np.flatnonzero(records["length"] != dimensions)):
            raise InvalidInputError(
                f"row {start + odd[0]} (counting from 0) has {records['length'][odd[0]]:,} "
                f"numbers; the first has {dimensions:,}"
            )
        return records["vector"]

    @contextmanager
    def opened() -> Iterator[Archive]:
        shape = (size // record.itemsize, dimensions)
        yield Archive({"vectors": StoredArray(shape, number.kind, read)})

    return read_arrays(opened, options)
