"""The seal that ends a backup: a magic string and the SHA-256 of all before it."""

import hashlib
import os
from io import BufferedRandom
from pathlib import Path

_MAGIC = b"HASHKINB"
_SEAL_BYTES = len(_MAGIC) + hashlib.sha256().digest_size


def seal(path: Path) -> None:
    with path.open("r+b") as file:
        file.write(_seal_of(file))
        file.flush()
        os.fsync(file.fileno())


def unseal(path: Path) -> bool:
    """Take the seal off. False if it does not fit the rest."""
    with path.open("r+b") as file:
        length = file.seek(max(0, path.stat().st_size - _SEAL_BYTES))
        found = file.read()
        file.truncate(length)
        return found.startswith(_MAGIC) and found == _seal_of(file)


def _seal_of(file: BufferedRandom) -> bytes:
    file.seek(0)
    return _MAGIC + hashlib.file_digest(file, "sha256").digest()
