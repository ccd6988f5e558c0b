"""The append-only files of vectors, floats or 8-bit rows, that a collection's index files share."""

import mmap
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from hashkin.arrays import Floats, Integers
from hashkin.errors import DamagedFileError

SUFFIX = ".vectors"
_MAGIC = b"HASHKINV"
_HEADER_BYTES = 4096
_READ_BYTES = 16 << 20


class Extent(NamedTuple):
    """A run of rows, and the CRC-32 of their bytes."""

    start: int
    end: int
    checksum: int


class VectorFile:
    """A view of the rows that one index file uses. Others may append to the file meanwhile."""

    def __init__(self, path: Path, dimensions: int, extents: list[Extent]) -> None:
        self.path = path
        self.extents = extents
        rows = extents[-1].end if extents else 0
        size = _HEADER_BYTES + rows * 4 * dimensions
        with path.open("rb") as file:
            self._identity = os.fstat(file.fileno())
            if self._identity.st_size < size or file.read(_HEADER_BYTES) != _header(dimensions):
                raise DamagedFileError(f"the vector file {path.name} is cut short or damaged")
            # Queries keep their pages mapped; passes over the collection drop theirs.
            kept, self._passing = mapped(file, size), mapped(file, size)
        self.matrix = _as_matrix(kept, dimensions)
        self._passing_matrix = _as_matrix(self._passing, dimensions)

    def is_in(self, folder: Path) -> bool:
        """Whether the folder still holds this very file, at its full length."""
        try:
            present = (folder / self.path.name).stat()
        except FileNotFoundError:
            return False
        return os.path.samestat(present, self._identity) and present.st_size >= len(self._passing)

    def read(self, rows: Integers) -> Floats:
        """A copy of these rows. Only one stretch of the file is resident at a time."""
        flat = rows.ravel()
        copy = np.empty((len(flat), self.matrix.shape[1]), np.float32)
        order = flat.argsort(kind="stable")
        stretches = flat[order] // self._rows_at_once
        for places in np.split(order, np.flatnonzero(np.diff(stretches)) + 1):
            copy[places] = self._passing_matrix[flat[places]]
            self._drop_pages()
        return copy.reshape(*rows.shape, copy.shape[1])

    def verify(self) -> None:
        for extent in self.extents:
            checksum = 0
            for start in range(extent.start, extent.end, self._rows_at_once):
                rows = self._passing_matrix[start : min(start + self._rows_at_once, extent.end)]
                checksum = zlib.crc32(rows.data, checksum)
                self._drop_pages()
            if checksum != extent.checksum:
                raise DamagedFileError(f"the vector file {self.path.name} fails its checksum")

    @property
    def _rows_at_once(self) -> int:
        return max(1, _READ_BYTES // (4 * int(self.matrix.shape[1])))

    def _drop_pages(self) -> None:
        if hasattr(mmap, "MADV_DONTNEED"):
            self._passing.madvise(mmap.MADV_DONTNEED)


class VectorWriter:
    """Appends after whatever the file holds, since other index files may use those rows."""

    def __init__(self, file: BinaryIO, path: Path, dimensions: int, extents: list[Extent]) -> None:
        self.path = path
        self.extents = list(extents)
        self._file = file
        self._dimensions = dimensions
        # A killed writer may have left part of a row.
        self.rows = -(-(file.seek(0, os.SEEK_END) - _HEADER_BYTES) // (4 * dimensions))
        file.seek(_HEADER_BYTES + self.rows * 4 * dimensions)

    def append(self, vectors: Floats) -> Integers:
        """Write vectors, and return their rows."""
        first = self.rows
        if len(vectors):
            data = np.ascontiguousarray(vectors, "<f4").reshape(len(vectors), self._dimensions)
            self._file.write(data.data)
            self.rows += len(vectors)
            adjoins = self.extents and self.extents[-1].end == first
            last = self.extents.pop() if adjoins else Extent(first, first, 0)
            self.extents.append(Extent(last.start, self.rows, zlib.crc32(data.data, last.checksum)))
        return np.arange(first, self.rows)

    def finish(self) -> VectorFile:
        """Make what was appended durable, and map it."""
        self._file.flush()
        os.fsync(self._file.fileno())
        return VectorFile(self.path, self._dimensions, self.extents)


@contextmanager
def appending(folder: Path, dimensions: int, present: VectorFile | None) -> Iterator[VectorWriter]:
    """Write to `present`, or to a new file. On an error, the room taken is given back."""
    path = folder / (present.path.name if present else secrets.token_hex(8) + SUFFIX)
    size = path.stat().st_size if present else 0
    try:
        with path.open("r+b" if present else "xb") as file:
            if not present:
                file.write(_header(dimensions))
            yield VectorWriter(file, path, dimensions, present.extents if present else [])
    except BaseException:
        with suppress(OSError):
            if present:
                os.truncate(path, size)
            else:
                path.unlink()
        raise


def mapped(file: BinaryIO, size: int) -> mmap.mmap:
    """In huge pages where the system has them, which makes an exact search a tenth faster."""
    mapping = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            mapping.madvise(mmap.MADV_HUGEPAGE)
    return mapping


def _header(dimensions: int) -> bytes:
    return (_MAGIC + dimensions.to_bytes(4, "little")).ljust(_HEADER_BYTES, b"\0")


def _as_matrix(mapping: mmap.mmap, dimensions: int) -> Floats:
    return np.frombuffer(mapping, np.float32, offset=_HEADER_BYTES).reshape(-1, dimensions)
