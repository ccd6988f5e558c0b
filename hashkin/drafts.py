"""Folders for unfinished files, which even a killed process does not leave behind for good."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".hashkin-draft-"


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A new folder, locked until the block removes it. Those of dead processes go first."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, another user's, or gone already
            _remove_if_abandoned(folder)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        try:
            if (lock := _claim(folder)) is not None:
                try:
                    yield folder
                finally:
                    os.close(lock)
                return
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def sync_folder(folder: Path) -> None:
    """Make a finished file's new name durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _claim(folder: Path) -> int | None:
    """The held lock. None if another process took the new folder for abandoned."""
    try:
        lock = _open_lock(folder)
    except FileNotFoundError:
        return None
    with suppress(OSError):  # where nothing can be locked, nothing is swept either
        fcntl.flock(lock, fcntl.LOCK_EX)
    if (folder / "lock").exists():
        return lock
    os.close(lock)
    return None


def _remove_if_abandoned(folder: Path) -> None:
    if folder.is_symlink():
        return
    lock = _open_lock(folder)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
    finally:
        os.close(lock)


def _open_lock(folder: Path) -> int:
    return os.open(folder / "lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
