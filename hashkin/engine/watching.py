"""Noticing that mapped files have changed on disk."""

import os
import weakref
from contextlib import suppress
from pathlib import Path

from hashkin.index import vector_file


class FileWatch:
    """Compares a folder's index and vector files with how they stood when it was made.

    It holds them open, because a damaged file stays mapped after a sound one has taken its name.
    """

    def __init__(self, folder: Path) -> None:
        self._seen: dict[int, os.stat_result] = {}
        self._may_grow: set[int] = set()
        for path in [*folder.glob("*.index"), *folder.glob(f"*{vector_file.SUFFIX}")]:
            with suppress(OSError):  # whoever opens it to read will say what is wrong
                descriptor = os.open(path, os.O_RDONLY)
                weakref.finalize(self, os.close, descriptor)
                self._seen[descriptor] = os.fstat(descriptor)
                if path.suffix == vector_file.SUFFIX:
                    self._may_grow.add(descriptor)

    def any_replaced(self) -> bool:
        """Whether a file has been removed or renamed over, which a mapping of it outlives."""
        return any(os.fstat(descriptor).st_nlink == 0 for descriptor in self._seen)

    def any_altered(self) -> bool:
        """Whether a file has changed in place. A mapping would show that, or end in SIGBUS."""
        for descriptor, seen in self._seen.items():
            now = os.fstat(descriptor)
            if now.st_size > seen.st_size and descriptor in self._may_grow:
                self._seen[descriptor] = now
            elif now.st_size != seen.st_size or now.st_mtime_ns != seen.st_mtime_ns:
                return True
        return False
