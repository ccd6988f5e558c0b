"""Disk space held back in a file, since even opening a database or deleting from it takes some."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

RESERVE_BYTES = 16 << 20
_OPENING_BYTES = 256 << 10


class Reserve:
    """Holding and releasing never fail: without room, the database says what is wrong."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def is_needed(self) -> bool:
        """Whether the disk is so full that a transaction may not fit without it."""
        return self._free() < RESERVE_BYTES

    def outlasts(self, growth: int) -> bool:
        """Whether it can still be held in full once so many more bytes are written."""
        return self._free() + self._held() - growth >= RESERVE_BYTES

    def allow_opening(self) -> None:
        if self._free() < _OPENING_BYTES:
            self._shrink_to(max(0, self._held() - _OPENING_BYTES))

    def release(self) -> None:
        self._shrink_to(0)

    def hold(self) -> None:
        """Take as much of it as the disk has."""
        if (held := self._held()) >= RESERVE_BYTES:
            return
        wanted = min(RESERVE_BYTES - held, self._free() - _OPENING_BYTES)
        with suppress(OSError), self._path.open("ab") as file:
            if wanted > 0 and hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), held, wanted)
            elif wanted > 0:
                file.write(bytes(wanted))

    def _shrink_to(self, size: int) -> None:
        with suppress(OSError):
            os.truncate(self._path, size)

    def _held(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0

    def _free(self) -> int:
        with suppress(OSError):
            if (usage := shutil.disk_usage(self._path.parent)).total:
                return usage.free
        return 1 << 62  # the file system does not say
