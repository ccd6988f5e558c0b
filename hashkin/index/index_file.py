"""The index file: a header, then named arrays. docs/formats.md gives the layout."""

import json
import math
import os
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hashkin.errors import DamagedFileError, NewerFormatError
from hashkin.index.vector_file import mapped

FORMAT_VERSION = 2

Header: TypeAlias = dict[str, Any]
Sections: TypeAlias = dict[str, NDArray[Any]]

_MAGIC = b"HASHKINI"
# Magic, format version, the header's length, and a CRC-32 of these three and the header.
# Every later format must begin the same way, so that it can be told from damage.
_PREAMBLE = struct.Struct("<8sIII")
_ALIGNMENT = 64


class OutdatedFileError(DamagedFileError):
    """An earlier release wrote it. Like a damaged one, it is derived again."""


def write_sections(path: Path, header: Header, arrays: Sections) -> None:
    """Write and sync a file, adding the table of sections and their checksum to the header."""
    sections, offset, checksum = {}, 0, 0
    pieces: list[memoryview] = []
    for name, column in arrays.items():
        sections[name] = {"offset": offset, "type": column.dtype.str, "shape": column.shape}
        padding = memoryview(bytes(-column.nbytes % _ALIGNMENT))
        pieces += [np.ascontiguousarray(column).reshape(-1).view(np.uint8).data, padding]
        offset += column.nbytes + len(padding)
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    text = json.dumps({**header, "sections": sections, "bytes": offset, "checksum": checksum})
    encoded = (text + " " * (-(_PREAMBLE.size + len(text)) % _ALIGNMENT)).encode("ascii")
    with path.open("wb") as file:
        seal = _header_checksum(FORMAT_VERSION, encoded)
        file.write(_PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(encoded), seal) + encoded)
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        return _header_of(file, path)


def map_sections(path: Path, *, verify: bool = True) -> tuple[Header, Sections]:
    with path.open("rb") as file:
        header = _header_of(file, path)
        start = file.tell()
        body = memoryview(mapped(file, 0))[start:]
    if len(body) != header["bytes"]:
        raise DamagedFileError(f"the index file {path.name} is not of the length that it states")
    if verify and zlib.crc32(body) != header["checksum"]:
        raise DamagedFileError(f"the index file {path.name} fails its checksum")
    columns = {
        name: np.frombuffer(
            body, section["type"], math.prod(section["shape"]), section["offset"]
        ).reshape(section["shape"])
        for name, section in header["sections"].items()
    }
    return header, columns


def _header_of(file: BinaryIO, path: Path) -> Header:
    preamble = file.read(_PREAMBLE.size)
    if len(preamble) < _PREAMBLE.size or not preamble.startswith(_MAGIC):
        raise DamagedFileError(f"{path.name} is not an index file, or is cut short")
    _, version, length, seal = _PREAMBLE.unpack(preamble)
    encoded = file.read(min(length, os.fstat(file.fileno()).st_size))
    if len(encoded) != length or _header_checksum(version, encoded) != seal:
        raise DamagedFileError(f"the header of the index file {path.name} fails its checksum")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"the index file {path.name} has format {version}, and this hashkin reads up to "
            f"{FORMAT_VERSION}: upgrade hashkin"
        )
    if version < FORMAT_VERSION:
        raise OutdatedFileError(f"the index file {path.name} has the earlier format {version}")
    header: Header = json.loads(encoded)
    return header


def _header_checksum(version: int, encoded: bytes) -> int:
    return zlib.crc32(_MAGIC + struct.pack("<II", version, len(encoded)) + encoded)
