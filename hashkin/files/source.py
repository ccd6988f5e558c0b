"""The one path from any format's raw rows to checked batches of items."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Metric
from hashkin.errors import HashkinError, InvalidInputError
from hashkin.files.options import ReadOptions
from hashkin.files.values import id_from, labels_from
from hashkin.items import ItemBatch, check_vectors, checked_id, checked_metadata
from hashkin.progress import Progress, silent

BATCH_ROWS = 5_000
BATCH_BYTES = 16 * 2**20

Array: TypeAlias = NDArray[Any]
Checked = TypeVar("Checked")


def rows_per_batch(dimensions: int) -> int:
    return max(1, min(BATCH_ROWS, BATCH_BYTES // (4 * max(dimensions, 1))))


@dataclass(frozen=True)
class Block:
    """Consecutive rows as a format gives them, not yet checked."""

    numbers: Sequence[int]
    """Each row's number, as someone looking at the file would count it."""
    vectors: Array
    ids: Sequence[object] | None
    labels: Sequence[object] | None
    metadata: Sequence[object] | None
    done: float
    """The share of the file read so far."""


@dataclass(frozen=True)
class Contents:
    """What a format's reader found in a file, and how to go through it."""

    blocks: Callable[[], Iterator[Block]]
    has_ids: bool
    layout: str
    count: int | None = None
    metric: Metric | None = None
    place: str = "row {} (counting from 0)"


class Source:
    """The items of a file. Nothing stays open between passes."""

    def __init__(self, path: Path | str, contents: Contents, options: ReadOptions) -> None:
        self.count = contents.count
        """None where only reading the whole file would tell."""
        self.has_ids = contents.has_ids
        self.metric = contents.metric
        """None unless the file names one."""
        self.layout = contents.layout
        """Which arrays or columns are read as what, in words."""
        self._path = path
        self._contents = contents
        self._options = options

    def batches(self, progress: Progress = silent) -> Iterator[ItemBatch]:
        """The items in the file's order, a few megabytes at a time."""
        for batch, done in self._checked_batches():
            yield batch
            progress("reading", done)

    def _checked_batches(self) -> Iterator[tuple[ItemBatch, float]]:
        start = 0
        with reading(self._path):
            for block in self._contents.blocks():
                yield self._checked(block, start), block.done
                start += len(block.numbers)

    def _checked(self, block: Block, start: int) -> ItemBatch:
        places = [self._contents.place.format(number) for number in block.numbers]
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = np.require(block.vectors, np.float32, ["C", "W"])
        check_vectors(vectors, "l2", lambda row: f"{places[row]}: the vector")
        ids = block.ids if self.has_ids and block.ids else range(start, start + len(places))
        return ItemBatch(
            ids=[self._id(name, f"{at}: the id") for name, at in zip(ids, places, strict=True)],
            vectors=vectors,
            labels=_optional(self._labels, block.labels, places, "the label"),
            metadata=_optional(checked_metadata, block.metadata, places, "the metadata"),
        )

    def _id(self, value: object, where: str) -> str:
        name, prefix = id_from(value, where), self._options.id_prefix
        return checked_id(prefix + name, where) if prefix else name

    def _labels(self, value: object, where: str) -> list[str] | None:
        return labels_from(value, where, self._options.label_separator)


def _optional(
    check: Callable[[object, str], Checked],
    values: Sequence[object] | None,
    places: list[str],
    what: str,
) -> list[Checked | None] | None:
    if values is None or all(value is None for value in values):
        return None
    return [
        None if value is None else check(value, f"{place}: {what}")
        for value, place in zip(values, places, strict=True)
    ]


@contextmanager
def text_lines(path: Path, encoding: str) -> Iterator[TextIO]:
    """A text file whose lines keep their endings, as the csv module needs."""
    try:
        with path.open(encoding=encoding, newline="") as lines:
            yield lines
    except UnicodeError:
        raise InvalidInputError(
            f"it is not {encoding.removesuffix('-sig')} text: save it as UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one line that names it."""
    try:
        yield
    except InvalidInputError as error:
        raise type(error)(f"{path}: {error.message}", code=error.code) from None
    except HashkinError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from error
    except Exception as error:  # the formats' libraries raise a dozen types at damaged bytes
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        fault = "cannot be read"
        if isinstance(path, Path):
            fault = f"damaged, cut short or not a {path.suffix} file"
        raise InvalidInputError(f"{path}: {fault} ({cause})") from error
