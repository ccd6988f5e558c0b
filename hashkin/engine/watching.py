"""Noticing that mapped files have changed on disk."""

import os
from contextlib import suppress
from pathlib import Path

from hashkin.index import vector_file


class FileWatch:
    """Compares a folder's index and vector files with how they stood when it was made."""

    def __init__(self, folder: Path) -> None:
        self._seen: dict[str, os.stat_result] = {}
        for path in [*folder.glob("*.index"), *folder.glob(f"*{vector_file.SUFFIX}")]:
            with suppress(FileNotFoundError):
                self._seen[str(path)] = path.stat()

    def any_replaced(self) -> bool:
        """Whether a file has been removed or renamed over, which a mapping of it outlives."""
        return any(_same_file_now(path, seen) is None for path, seen in self._seen.items())

    def any_altered(self) -> bool:
        """Whether a file has changed in place. A mapping would show that, or end in SIGBUS."""
        for path, seen in self._seen.items():
            now = _same_file_now(path, seen)
            if now is None or (now.st_size, now.st_mtime_ns) == (seen.st_size, seen.st_mtime_ns):
                continue
            if now.st_size <= seen.st_size or not path.endswith(vector_file.SUFFIX):
                return True
            self._seen[path] = now  # compaction appends vectors
        return False


def _same_file_now(path: str, seen: os.stat_result) -> os.stat_result | None:
    try:
        now = os.stat(path)  # noqa: PTH116 (twice as fast, and every query comes here)
    except OSError:
        return None
    return now if now.st_ino == seen.st_ino else None
