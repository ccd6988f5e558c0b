"""Items from a set of named arrays, which is what .npy, .npz, HDF5 and .mat files are."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from hashkin.arrays import Metric
from hashkin.errors import InvalidInputError
from hashkin.files import names
from hashkin.files.options import ReadOptions
from hashkin.files.source import Array, Block, Contents, rows_per_batch
from hashkin.files.values import metadata_from

_VECTOR_NAMES = (*names.VECTOR_NAMES, "feats", "feat", "fea", "x", "data", "train")
_LABEL_NAMES = (*names.LABEL_NAMES, "y", "gnd")
_NUMERIC = "biuf"


@dataclass(frozen=True)
class StoredArray:
    """An array in a file, read a slice at a time."""

    shape: tuple[int, ...]
    kind: str
    """NumPy's letter for the type; "O" for pickled objects, which are never read."""
    read: Callable[[int, int, int], Array]
    """(axis, start, stop): that slice along the first axis, or the second of a matrix."""

    def transposed(self) -> "StoredArray":
        last = len(self.shape) - 1
        return StoredArray(
            self.shape[::-1], self.kind, lambda axis, *span: self.read(last - axis, *span).T
        )

    def rows(self, start: int, stop: int) -> Array:
        """That stretch of rows, each flattened."""
        return self.read(0, start, stop).reshape(stop - start, -1)


def sliced(array: Any, kind: str | None = None) -> StoredArray:
    """Anything that slices as a NumPy array does."""
    return StoredArray(
        tuple(array.shape),
        kind or array.dtype.kind,
        lambda axis, start, stop: array[(slice(None),) * axis + (slice(start, stop),)],
    )


def densified(matrix: Any) -> StoredArray:
    """A SciPy sparse matrix, made dense a slice at a time."""
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    by_axis = matrix.tocsr(), matrix.tocsc()
    return StoredArray(
        matrix.shape,
        matrix.dtype.kind,
        lambda axis, *span: sliced(by_axis[axis]).read(axis, *span).toarray(),  # type: ignore[attr-defined]
    )


@dataclass(frozen=True)
class Archive:
    arrays: Mapping[str, StoredArray]
    metric: Metric | None = None
    unreadable: list[str] = field(default_factory=list)


Opener: TypeAlias = Callable[[], AbstractContextManager[Archive]]


@dataclass(frozen=True)
class _Roles:
    vectors: StoredArray
    ids: StoredArray | None
    labels: StoredArray | None
    fields: dict[str, StoredArray]
    layout: str


def read_arrays(opened: Opener, options: ReadOptions, first_row: int = 0) -> Contents:
    """`first_row` is the number that the format's users give to the first row."""

    def blocks() -> Iterator[Block]:
        with opened() as archive:
            yield from _blocks(_roles(archive, options), first_row)

    with opened() as archive:
        roles = _roles(archive, options)
    return Contents(
        blocks,
        has_ids=roles.ids is not None,
        layout=roles.layout,
        count=roles.vectors.shape[0],
        metric=archive.metric,
        place=f"row {{}} (counting from {first_row})",
    )


def _roles(archive: Archive, options: ReadOptions) -> _Roles:
    rest = dict(archive.arrays)
    given = {options.vectors_key, options.labels_key, options.id_key}

    def take(key: str | None, usual: tuple[str, ...], option: str) -> str | None:
        free = [name for name in rest if name == key or name not in given]
        name = names.find(free, key, usual, option)
        if name is not None and rest.pop(name).kind == "O":
            raise InvalidInputError(
                f"{name!r} holds pickled Python objects, which are never loaded: "
                "save it as numbers or text, with .astype(float) or .astype(str)"
            )
        return name

    id_name = take(options.id_key, names.ID_NAMES, "--id-key")
    label_name = take(options.labels_key, _LABEL_NAMES, "--labels-key")
    name = take(options.vectors_key, _VECTOR_NAMES, "--vectors-key") or _only_matrix(rest)
    vectors = _as_vectors(name, archive.arrays[name], options.transpose)
    rest.pop(name, None)
    fields = {
        key: column
        for key, array in rest.items()
        if (column := _aligned(array, vectors)) and _is_column(column) and key != "codes"
    }
    unused = [key for key in rest if key not in fields] + archive.unreadable
    return _Roles(
        vectors,
        _beside(vectors, archive, id_name, several=False),
        _beside(vectors, archive, label_name, several=True),
        fields,
        names.layout([name], id_name, label_name, list(fields), unused),
    )


def _only_matrix(arrays: Mapping[str, StoredArray]) -> str:
    matrices = [
        name
        for name, array in arrays.items()
        if array.kind in _NUMERIC and sum(size > 1 for size in array.shape) > 1
    ]
    if len(matrices) != 1 and len(arrays) != 1:
        raise InvalidInputError(
            f"cannot tell which array holds the vectors among {names.listed(arrays)}: "
            "name it with --vectors-key"
        )
    return next(iter(matrices or arrays))


def _as_vectors(name: str, array: StoredArray, transpose: bool) -> StoredArray:
    if array.kind not in _NUMERIC:
        raise InvalidInputError(f"{name!r} does not hold real numbers, so it cannot be the vectors")
    if len(array.shape) == 1 and array.shape[0]:
        return StoredArray((1, *array.shape), array.kind, lambda *_: array.rows(0, array.shape[0]))
    if array.shape and not array.shape[0]:
        raise InvalidInputError("it holds no items")
    # Pooling layers leave axes of length one, as in (items, 2048, 1, 1).
    extra_axes = len(array.shape) > 2 and (transpose or sum(n > 1 for n in array.shape[1:]) > 1)
    if not array.shape or 0 in array.shape or extra_axes:
        raise InvalidInputError(f"{name!r} has shape {array.shape}, not (items, dimensions)")
    return array.transposed() if transpose else array


def _aligned(array: StoredArray, vectors: StoredArray) -> StoredArray | None:
    """The array with one row an item, if it can be turned that way."""
    if array.shape[:1] == vectors.shape[:1]:
        return array
    return array.transposed() if array.shape[1:] == vectors.shape[:1] else None


def _is_column(array: StoredArray) -> bool:
    return array.kind in _NUMERIC + "SUM" and all(size == 1 for size in array.shape[1:])


def _beside(
    vectors: StoredArray, archive: Archive, name: str | None, *, several: bool
) -> StoredArray | None:
    if name is None:
        return None
    array = archive.arrays[name]
    column = _aligned(array, vectors)
    if column is None:
        turned = len(vectors.shape) == 2 and vectors.shape[1] in array.shape
        raise InvalidInputError(
            f"{name!r} has shape {array.shape}, but there are {vectors.shape[0]:,} vectors"
            + (": if each item is a column, pass --transpose" if turned else "")
        )
    if not _is_column(column) and not (several and len(column.shape) == 2):
        raise InvalidInputError(f"{name!r} must hold one string or integer an item")
    return column


def _blocks(roles: _Roles, first_row: int) -> Iterator[Block]:
    count = roles.vectors.shape[0]
    widths = [int(np.prod(array.shape[1:])) for array in (roles.vectors, roles.labels) if array]
    step = rows_per_batch(max(widths))
    for start in range(0, count, step):
        stop = min(start + step, count)
        numbers = range(first_row + start, first_row + stop)
        fields = {name: _values(array.rows(start, stop)) for name, array in roles.fields.items()}
        yield Block(
            numbers,
            roles.vectors.rows(start, stop),
            roles.ids.rows(start, stop)[:, 0].tolist() if roles.ids else None,
            _labels(roles.labels, start, stop) if roles.labels else None,
            _metadata(fields, stop - start) if fields else None,
            stop / count,
        )


def _values(column: Array) -> list[object]:
    if column.dtype.kind == "M":
        column = np.where(np.isnat(column), None, np.datetime_as_string(column))  # type: ignore[call-overload]
    values = column[:, 0].tolist()
    return [value.decode() if isinstance(value, bytes) else value for value in values]


def _labels(array: StoredArray, start: int, stop: int) -> list[object]:
    rows = array.rows(start, stop)
    if rows.dtype.kind not in _NUMERIC:
        several = len(array.shape) == 2
        return list((rows if several else rows[:, 0]).tolist())
    if rows.shape[1] == 1:
        return list(rows[:, 0].tolist())
    flags = (rows == 0) | (rows == 1)
    if not flags.all():
        raise InvalidInputError(
            f"a matrix of labels holds only 0 and 1, but this one has {rows[~flags][0]}"
        )
    return [np.flatnonzero(row).tolist() or None for row in rows]


def _metadata(fields: dict[str, list[object]], count: int) -> list[object]:
    whole = fields.pop("metadata", [None] * count)
    return [
        metadata_from(whole[row], {name: values[row] for name, values in fields.items()})
        for row in range(count)
    ]
