"""Choosing a reader by the file's extension."""

from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path

from hashkin.errors import InvalidInputError
from hashkin.files.arrow_tables import read_parquet
from hashkin.files.csv_files import read_csv
from hashkin.files.hdf5_files import read_hdf5
from hashkin.files.json_lines import read_json_lines
from hashkin.files.matlab_files import read_matlab
from hashkin.files.numpy_files import read_npy, read_npz, read_texmex
from hashkin.files.options import ReadOptions
from hashkin.files.source import Contents, Source, reading

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".json")

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_TRANSPOSABLE = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".h5": read_hdf5,
    ".hdf5": read_hdf5,
    ".mat": read_matlab,
}
_READERS: dict[str, Callable[[Path, ReadOptions], Contents]] = {
    **_TRANSPOSABLE,
    **dict.fromkeys(CSV_SUFFIXES, read_csv),
    **dict.fromkeys(JSON_LINES_SUFFIXES, read_json_lines),
    ".parquet": read_parquet,
    ".fvecs": read_texmex,
    ".bvecs": read_texmex,
}


def read_items(path: str | PathLike[str], options: ReadOptions | None = None) -> Source:
    """Open a file of vectors, with whatever ids, labels and metadata it has.

    A fault in its layout is raised here, and one in a row when `batches()` reaches that row.
    """
    path, options = Path(path), options or ReadOptions()
    with reading(path):
        suffix = suffix_among(path, _READERS)
        if options.transpose and suffix not in _TRANSPOSABLE:
            raise InvalidInputError(f"--transpose applies only to {', '.join(_TRANSPOSABLE)}")
        return Source(path, _READERS[suffix](path, options), options)


def suffix_among(path: Path, suffixes: Collection[str]) -> str:
    """The extension of a file that is there to be read."""
    size, suffix = path.stat().st_size, path.suffix.lower()
    if suffix in _WORKBOOKS:
        raise InvalidInputError("workbooks are not read: save the sheet as CSV (UTF-8)")
    if suffix not in suffixes:
        raise InvalidInputError(f"the name must end in one of {', '.join(suffixes)}")
    if not size:
        raise InvalidInputError("the file is empty")
    return suffix
