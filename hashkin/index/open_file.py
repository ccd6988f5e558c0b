"""An index or vector file that is open for reading, and noticing that it has changed on disk."""

import mmap
import os
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np

from hashkin.arrays import Bytes
from hashkin.errors import DamagedFileError, UnavailableError
from hashkin.index.layout import aligned_zeros

_COPIED_BYTES = 256 << 10


class DamagedIndexError(DamagedFileError):
    """An index's files are of no use, and can be derived again from the database."""

    code = UnavailableError.code
    status = UnavailableError.status

    def __init__(self, message: str, path: Path | None = None, cause: str = "damaged") -> None:
        super().__init__(message)
        self.path = path
        """The file to set aside, if any."""
        self.cause = cause


def size_and_time(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


class OpenFile:
    """Its descriptor closes with the last reference to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY)
        self._close = weakref.finalize(self, os.close, self._descriptor)
        self._copy: Bytes | None = None
        self.seen = os.fstat(self._descriptor)

    @property
    def is_copied(self) -> bool:
        return self._copy is not None

    def copy_if_small(self) -> None:
        """A copy needs no descriptor, and no later damage reaches it."""
        if self.seen.st_size <= _COPIED_BYTES:
            self._copy = self.read(0, self.seen.st_size)
            self._close()

    def read(self, offset: int, size: int) -> Bytes:
        """Bytes in this process's own memory, so that they stay as they were when checked."""
        self._require(offset + size)
        if self._copy is not None:
            return self._copy[offset : offset + size]
        data, done = aligned_zeros((size,), np.dtype(np.uint8)), 0
        while done < size:
            try:
                count = os.preadv(self._descriptor, [data[done:].data], offset + done)
            except OSError as error:
                raise self.damaged(f"cannot be read ({error.strerror})") from error
            if not count:
                raise self.damaged("is cut short")
            done += count
        data.flags.writeable = False
        return data

    def map(self, size: int) -> Bytes:
        """The first bytes, in pages that processes share. Damage shows in them, or is a SIGBUS."""
        self._require(size)
        if self._copy is not None:
            return self._copy[:size]
        try:
            mapping = mmap.mmap(self._descriptor, size, access=mmap.ACCESS_READ)
        except ValueError:
            raise self.damaged("is cut short") from None
        if hasattr(mmap, "MADV_HUGEPAGE"):  # which makes an exact search a tenth faster
            with suppress(OSError):
                mapping.madvise(mmap.MADV_HUGEPAGE)
        return np.frombuffer(mapping, np.uint8)

    def is_altered(self) -> bool:
        """Whether a mapping of it may have changed. Not for a copy."""
        now, seen = os.fstat(self._descriptor), self.seen
        return now.st_mtime_ns != seen.st_mtime_ns or now.st_size != seen.st_size

    def is_on_disk(self) -> bool:
        """Whether its path still leads to this very file, as it was last seen."""
        try:
            now = self.path.stat()
        except OSError:
            return False
        return os.path.samestat(now, self.seen) and size_and_time(now) == size_and_time(self.seen)

    def damaged(self, problem: str) -> DamagedIndexError:
        return DamagedIndexError(f"the file {self.path.name} {problem}", self.path)

    def _require(self, size: int) -> None:
        if size > self.seen.st_size:
            raise self.damaged("is cut short")
