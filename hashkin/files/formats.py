"""Choosing a reader by the file's extension."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from hashkin.errors import InvalidInputError
from hashkin.files.numpy_files import read_npy, read_npz, read_texmex
from hashkin.files.options import ReadOptions
from hashkin.files.source import Contents, Source, reading

_READERS: dict[str, Callable[[Path, ReadOptions], Contents]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".fvecs": read_texmex,
    ".bvecs": read_texmex,
}
_TRANSPOSABLE = (".npy", ".npz", ".h5", ".hdf5", ".mat")


def read_items(path: str | PathLike[str], options: ReadOptions | None = None) -> Source:
    """Open a file of vectors, with whatever ids, labels and metadata it has.

    A fault in its layout is raised here, and one in a row when `batches()` reaches that row.
    """
    path, options = Path(path), options or ReadOptions()
    suffix = path.suffix.lower()
    with reading(path):
        if not path.stat().st_size:
            raise InvalidInputError("the file is empty")
        if suffix not in _READERS:
            raise InvalidInputError(f"the name must end in one of {', '.join(_READERS)}")
        if options.transpose and suffix not in _TRANSPOSABLE:
            raise InvalidInputError(f"--transpose applies only to {', '.join(_TRANSPOSABLE)}")
        return Source(path, _READERS[suffix](path, options), options)
