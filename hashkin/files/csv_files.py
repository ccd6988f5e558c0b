"""Items from CSV and TSV files."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path

from hashkin.errors import InvalidInputError
from hashkin.files import cells
from hashkin.files.columns import Columns, Kind, choose_columns, row_metadata
from hashkin.files.options import ReadOptions
from hashkin.files.records import Record, in_blocks
from hashkin.files.sheets import Row, Sheet, open_sheet
from hashkin.files.source import Array, Contents
from hashkin.files.values import metric_named

_SAMPLE_CELLS = 50_000
_SAMPLE_ROWS = 200
_LOCAL_DATE = re.compile(r"\d\d?[./-]\d\d?[./-]\d{4}\b|\d\d?[ -][A-Za-z]{3}[ -]\d\d")
_TELLING_ROWS = 5
_TOTALS = ("total", "totals", "grand total")


def read_csv(path: Path, options: ReadOptions) -> Contents:
    sheet = open_sheet(path, options)
    wanted = min(_SAMPLE_ROWS, 5 + _SAMPLE_CELLS // len(sheet.columns))
    rows = [[cell.strip() for cell in row.cells] for row in islice(sheet.rows(), wanted)]
    if not rows:
        raise InvalidInputError("it has a header but no rows")
    sample = {name: [row[at] for row in rows] for at, name in enumerate(sheet.columns)}
    kinds = {name: _kind(column) for name, column in sample.items()}
    columns = choose_columns(kinds, options)
    numbers = cells.Numbers.of(_numbers_written(sample, columns), options.decimal)
    if not sheet.has_header and not options.vectors_key:
        _check_explained(columns, kinds, sample)
    textual = _text_columns(sheet, columns.metadata, numbers)
    table = _Table(sheet, columns, numbers, textual.keys(), options)
    return Contents(
        lambda: in_blocks(table.records(), "row"),
        has_ids=columns.id is not None,
        layout=columns.layout + "".join(_surprises(textual, sample)),
        metric=metric_named(sample["metric"][0]) if columns.is_export else None,
        place="row {}",
    )


def _kind(column: list[str]) -> Kind:
    """What most cells hold, so that a bad one is reported and does not hide the column."""
    counts = Counter(cells.kind_of(cell) for cell in column if cell)
    ranked: tuple[Kind, ...] = ("number", "vector", "other")
    return max(ranked, key=counts.__getitem__) if counts else "other"


def _check_explained(
    columns: Columns, kinds: dict[str, Kind], sample: dict[str, list[str]]
) -> None:
    """Without a header, a column that is unlike the rest may be ids or labels."""
    odd = columns.metadata + [name for name in columns.vectors if kinds[name] == "other"]
    whole = [name for name in columns.vectors if _is_counting(sample[name])]
    ends = {*columns.vectors[:2], columns.vectors[-1]}
    if 2 * len(whole) < len(columns.vectors) and ends.issuperset(whole):
        odd += whole
    if odd:
        raise InvalidInputError(
            f"it seems to have no header, so say what column {odd[0]} is, with --id-key {odd[0]}, "
            f"--labels-key {odd[0]} or --vectors-key FIRST:LAST, or else pass --header"
        )


def _is_counting(column: list[str]) -> bool:
    return (
        len(column) >= _TELLING_ROWS and len(set(column)) > 1 and all(map(cells.is_whole, column))
    )


def _numbers_written(sample: dict[str, list[str]], columns: Columns) -> list[str]:
    written = [cell for name in columns.vectors for cell in sample[name]]
    if not columns.spread:
        written = [part for cell in written[:5] for part in cells.split_vector(cell)]
    return written + [cell for name in columns.metadata for cell in sample[name]]


def _text_columns(sheet: Sheet, metadata: list[str], numbers: cells.Numbers) -> dict[str, str]:
    """Which columns hold text, and why: postcode 12345 is text if there is an 01234 anywhere."""
    undecided = {name: sheet.columns.index(name) for name in metadata}
    textual = {}
    for row in sheet.rows():
        if not undecided:
            break
        for name, position in list(undecided.items()):
            try:
                numbers.value(row.cells[position].strip())
            except ValueError:
                textual[name] = f"row {row.number} has {row.cells[position][:40]!r}"
                del undecided[name]
    return textual


def _surprises(textual: dict[str, str], sample: dict[str, list[str]]) -> Iterator[str]:
    """Columns that someone might expect a filter to compare as numbers or dates."""
    for name, cause in textual.items():
        if date := next(filter(_LOCAL_DATE.match, sample[name]), None):
            yield f"; {name!r} is kept as text, so dates like {date[:40]!r} will not sort by time"
        elif _kind([cell.strip("$€£% ") for cell in sample[name]]) == "number":
            yield f"; {name!r} is kept as text, since {cause}"


@dataclass
class _Table:
    sheet: Sheet
    columns: Columns
    numbers: cells.Numbers
    textual: Collection[str]
    options: ReadOptions

    def __post_init__(self) -> None:
        self._at = {name: position for position, name in enumerate(self.sheet.columns)}
        self._vector_cells = itemgetter(*(self._at[name] for name in self.columns.vectors))

    def records(self) -> Iterator[Record]:
        for row in self.sheet.rows():
            yield self._record(row)
        if row.cells[0].strip().lower() in _TOTALS:
            raise InvalidInputError(f"row {row.number} holds totals, not an item: delete it")

    def _record(self, row: Row) -> Record:
        columns, where = self.columns, f"row {row.number}"

        def cell(name: str) -> str:
            return row.cells[self._at[name]].strip()

        fields = {
            name: (cell(name) or None) if name in self.textual else self.numbers.value(cell(name))
            for name in columns.metadata
        }
        label, separator = columns.labels, self.options.label_separator
        return Record(
            row.number,
            self._vector(row, where),
            None if columns.id is None else cells.id_in(cell(columns.id), where),
            None if label is None else cells.labels_in(cell(label), label, separator, where),
            row_metadata(fields),
            row.done,
        )

    def _vector(self, row: Row, where: str) -> Array:
        written, spread = self._vector_cells(row.cells), self.columns.spread
        if isinstance(written, str):
            written = [written] if spread else cells.split_vector(written)
            if "..." in written:
                raise InvalidInputError(
                    f"{where}: the vector was shortened to '...' when it was saved: "
                    "write it with .tolist()"
                )
        return self.numbers.many(written, self.columns.vectors if spread else None, where)
