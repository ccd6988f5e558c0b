"""Finding the table in a CSV file: its delimiter, its header and where its rows begin."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from hashkin.errors import InvalidInputError
from hashkin.files import names
from hashkin.files.cells import kind_of
from hashkin.files.columns import UNNAMED_INDEX
from hashkin.files.options import ReadOptions
from hashkin.files.source import text_lines

_DELIMITERS = ",\t;| "
_HEAD_LINES = 40
_HEAD_CELLS = 64
# The csv module's own limit is too small for a long vector in one cell.
_CELL_CHARACTERS = 2**21
# "0,5;2,5" cut at its commas leaves "5;2", which passes for a vector.
_NUMERIC_WEIGHTS = {"number": 1, "vector": 0.5, "other": 0}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it: from 1, counting the header and empty rows."""
    cells: list[str]
    done: float


@dataclass(frozen=True)
class Sheet:
    path: Path
    encoding: str
    delimiter: str
    columns: list[str]
    """Without a header, "1", "2" and so on."""
    has_header: bool
    first_row: int

    def rows(self) -> Iterator[Row]:
        """The rows that hold data, each with a cell for every column."""
        width, size = len(self.columns), self.path.stat().st_size
        with text_lines(self.path, self.encoding) as lines:
            for number, cells in _records(lines, self.delimiter, strict=True):
                if number < self.first_row or self._is_header(cells):
                    continue
                if len(cells) < width or any(map(str.strip, cells[width:])):
                    raise InvalidInputError(
                        f"row {number} has {len(cells):,} cells for {width:,} columns"
                    )
                yield Row(number, cells, lines.buffer.tell() / size)

    def _is_header(self, cells: list[str]) -> bool:
        """Files joined end to end repeat it."""
        return (
            self.has_header
            and (cells[0].lstrip("\ufeff") or UNNAMED_INDEX) == self.columns[0]
            and not self.columns[0].isdigit()
            and cells[1:] == self.columns[1:]
        )


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), _CELL_CHARACTERS))
    with text_lines(path, options.encoding) as lines:
        head = list(islice(lines, _HEAD_LINES))
    keys = filter(None, (options.id_key, options.labels_key, options.vectors_key))
    known = {*names.ID_NAMES, *names.LABEL_NAMES, *names.VECTOR_NAMES}
    known.update(names.plain(key) for key in keys if not key.isdigit())
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    if hint:
        head[0] = "\n"
    delimiter = options.delimiter or (hint[1] if hint else _delimiter(head, known))
    rows = _head_rows(head, delimiter)
    if not rows:
        raise InvalidInputError("it holds no rows")
    number = _top_row(rows, known)
    top, below = rows[number], [cells for later, cells in rows.items() if later > number]
    has_header = _names_columns(top, below, known) if options.header is None else options.header
    if has_header and below:
        top = _aligned(top, below[0])
    while not top[-1] and not any(any(cells[len(top) - 1 :]) for cells in below):
        top = top[:-1]
    columns = top if has_header else [str(position + 1) for position in range(len(top))]
    columns = _distinct(columns)
    return Sheet(path, options.encoding, delimiter, columns, has_header, number + has_header)


def _records(lines: Iterable[str], delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    number = 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, 1):
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error as error:
        raise InvalidInputError(f"row {number + 1} has a quote out of place ({error})") from None


def _head_rows(head: list[str], delimiter: str) -> dict[int, list[str]]:
    records = _records(head, delimiter, strict=False)
    return {number: [cell.strip() for cell in cells] for number, cells in records}


def _delimiter(head: list[str], known: set[str]) -> str:
    """The one that brings out column names that we know, or else even rows of numbers."""

    def merit(delimiter: str) -> tuple[int, bool, float]:
        rows = list(_head_rows(head, delimiter).values()) or [[""]]
        split = [cells for cells in rows if len(cells) > 1]
        if 2 * len(split) < len(rows):
            # One column of whole vectors is still better than one cut at its spaces.
            return _known_in(rows[0], known) if len(rows[0]) == 1 else 0, False, 0
        width = statistics.median_high(map(len, split))
        named = max(_known_in(cells, known) for cells in split if 2 * len(cells) > width)
        numeric = statistics.fmean(map(_numeric_share, split))
        regular = sum(len(cells) == width for cells in rows) / len(rows)
        return named, delimiter != " " or numeric > 0.5, numeric + regular

    return max(_DELIMITERS, key=merit)


def _known_in(cells: list[str], known: set[str]) -> int:
    ends = {*cells[:_HEAD_CELLS], *cells[-_HEAD_CELLS:]}
    return sum(kind_of(cell) == "other" and names.plain(cell) in known for cell in ends)


def _numeric_share(cells: list[str]) -> float:
    filled = list(filter(None, cells[:_HEAD_CELLS]))
    return sum(_NUMERIC_WEIGHTS[kind_of(cell)] for cell in filled) / max(len(filled), 1)


def _top_row(rows: dict[int, list[str]], known: set[str]) -> int:
    """The table's first row, below any title. A row of numbers is never taken for a title."""
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items()}
    usual = statistics.median_high(filled.values())
    words = list(takewhile(lambda number: not _is_data(rows[number]), rows))
    leading = list(rows)[: len(words) + 1]
    wide = [number for number in leading if 2 * filled[number] > usual] or leading[-1:]

    def merit(number: int) -> tuple[int, bool]:
        # pandas and R give no name to the column of row names.
        unnamed = words[-1:] == [number] and filled[number] > 1
        return _known_in(rows[number], known), filled[number] + unnamed >= usual

    return max(wide, key=merit)


def _aligned(header: list[str], first: list[str]) -> list[str]:
    """NumPy starts a header with "# ", and R leaves out the cell above the row names."""
    if header[0] == "#" and len(header) == len(first) + 1:
        return header[1:]
    if len(header) == len(first) - 1 and all(first) and first[0] == "1":
        return ["", *header]
    return [header[0].removeprefix("# "), *header[1:]]


def _is_data(cells: list[str]) -> bool:
    return _numeric_share(cells) > 0.5 or any(
        kind_of(cell) == "vector" for cell in cells[:_HEAD_CELLS]
    )


def _names_columns(top: list[str], below: list[list[str]], known: set[str]) -> bool:
    numeric = [cell for cell in top if kind_of(cell) != "other"]
    if not numeric or _known_in(top, known):
        return True
    if len(numeric) < 2 or numeric != [str(position) for position in range(len(numeric))]:
        return False
    # pandas names columns 0, 1, 2 and so on, which could also be a row of whole numbers.
    if len(numeric) == len(top) and all(cell.isdigit() for cells in below for cell in cells):
        raise InvalidInputError(
            "the first row, 0, 1, ..., could be column names or data: pass --header or --no-header"
        )
    return True


def _distinct(columns: list[str]) -> list[str]:
    """A nameless column is called by its position; the first, by the name that pandas gives it."""
    first = UNNAMED_INDEX if UNNAMED_INDEX not in columns else f"{UNNAMED_INDEX}.1"
    columns = [name or (f"column {at + 1}" if at else first) for at, name in enumerate(columns)]
    repeated = [name for name, count in Counter(columns).items() if count > 1]
    if repeated:
        raise InvalidInputError(f"more than one column is named {names.listed(repeated)}")
    return columns
