"""The text in a spreadsheet's cells, as numbers, vectors, labels and metadata."""

import ast
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from pydantic_core import from_json

from hashkin.errors import InvalidInputError
from hashkin.files.columns import Kind
from hashkin.files.source import Array

NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})

_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,\xa0\u202f]*|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,\s]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.\s]\d{3})+(,\d*)?"),
}
_LEADING_ZERO_OR_PLUS = re.compile(r"-?0\d|\+")
_WHOLE_WITH_POINT = re.compile(r"-?(0|[1-9]\d*)[.,]0+|-?\d\.\d+e\+\d\d")
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d[.,]\d+E\+\d\d")
_NUMPY_SCALAR = re.compile(r"np\.[a-z]+\d+\(([^()]*)\)")
_BETWEEN_NUMBERS = (";", "|", ", ")
# How R, pandas, Excel and databases write a missing value. "none" may well be a class.
_NO_LABEL = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"})
_PLURALS = ("labels", "classes", "categories", "tags")


def kind_of(cell: str) -> Kind:
    if _NUMBER.fullmatch(cell) and cell.count(",") < 2:
        return "number"
    parts = split_vector(cell)
    listed = len(parts) > 1 or cell.startswith("[")
    return "vector" if listed and all(map(_NUMBER.fullmatch, parts[:2] or [""])) else "other"


def split_vector(cell: str) -> list[str]:
    """The numbers of a vector that JSON, NumPy, pgvector or a person wrote in one cell."""
    if "np." in cell:
        cell = _NUMPY_SCALAR.sub(r"\1", cell)
    text = cell.strip("[]{}() \t\r\n")
    separator = next((mark for mark in _BETWEEN_NUMBERS if mark in text), None)
    if separator is None and len(text.split(maxsplit=1)) == 1:
        separator = ","
    return [part.strip() for part in text.split(separator)]


@dataclass(frozen=True)
class Numbers:
    """How one file writes its numbers."""

    decimal: str
    stated: bool
    """The user named the mark, so the other one can only be grouping thousands."""

    @classmethod
    def of(cls, sample: Iterable[str], decimal: str | None) -> "Numbers":
        """Find the decimal mark from cells that could be read only one way."""
        if decimal:
            return cls(decimal, stated=True)
        votes = [
            max(".,", key=cell.rfind)
            for cell in sample
            if ("," in cell or "." in cell)
            and _NUMBER.fullmatch(cell)
            and not _THOUSANDS.fullmatch(cell)
        ]
        return cls("," if 2 * votes.count(",") > len(votes) else ".", stated=False)

    def one(self, cell: str) -> float:
        text = cell.strip().replace("\u2212", "-")
        other = "," if self.decimal == "." else "."
        if _GROUPED[self.decimal].fullmatch(text) and (
            self.stated or not _THOUSANDS.fullmatch(text)
        ):
            text = "".join(text.replace(other, "").split())
        if other in text and _NUMBER.fullmatch(text):
            raise ValueError(f"is {cell!r}, which needs --decimal ',' or --decimal '.' to be read")
        try:
            return float(text.replace(self.decimal, "."))
        except ValueError:
            raise ValueError(f"is {cell[:40]!r}, not a number" if text else "is empty") from None

    def many(self, cells: Sequence[str], places: Sequence[str] | None, where: str) -> Array:
        """`places` names each cell's column, where each has its own."""
        with suppress(ValueError):
            if self.decimal == ".":
                return np.array(cells, np.float64)
            if "." not in "".join(cells):
                return np.array([cell.replace(",", ".") for cell in cells], np.float64)
        vector = np.empty(len(cells))
        for position, cell in enumerate(cells):
            try:
                vector[position] = self.one(cell)
            except ValueError as error:
                place = f"column {places[position]!r}" if places else f"number {position + 1}"
                raise InvalidInputError(f"{where}: the vector's {place} {error}") from None
        return vector

    def value(self, cell: str) -> object:
        """A metadata cell as JSON's nearest type. ValueError if that is text."""
        lower = cell.lower()
        if lower in NO_VALUE:
            return None
        if lower in ("true", "false"):
            return lower == "true"
        if cell[0] in "[{":
            return from_json(cell, allow_inf_nan=False)
        if not _NUMBER.fullmatch(cell) or _LEADING_ZERO_OR_PLUS.match(cell):
            raise ValueError(cell)
        number = int(cell) if cell.lstrip("-").isdigit() else self.one(cell)
        if abs(number) >= (2**63 if isinstance(number, int) else math.inf):
            raise ValueError(cell)
        return number


def is_whole(cell: str) -> bool:
    try:
        return float(cell.replace(",", ".")).is_integer()
    except ValueError:
        return False


def id_in(cell: str, where: str) -> str:
    if _ROUNDED_BY_SPREADSHEET.fullmatch(cell):
        raise InvalidInputError(
            f"{where}: the id {cell} has lost digits to a spreadsheet: format its column as text"
        )
    return cell


def labels_in(cell: str, column: str, separator: str | None, where: str) -> object:
    """A cell of labels as `labels_from` takes it. pandas writes 3 as 3.0, and lists as Python."""
    if cell in _NO_LABEL:
        return None
    if _WHOLE_WITH_POINT.fullmatch(cell):
        return float(cell.replace(",", "."))
    if cell.startswith("[") and separator != "":
        with suppress(ValueError):
            return from_json(cell)
        with suppress(ValueError, SyntaxError):
            # NumPy prints a list without its commas.
            return ast.literal_eval(re.sub(r"'\s+'", "', '", cell))
    if separator is None and column.lower() in _PLURALS and (mark := re.search("[;|]", cell)):
        raise InvalidInputError(
            f"{where}: {cell[:40]!r} may be several labels: "
            f"pass --label-separator '{mark[0]}' to split it, or '' to keep it whole"
        )
    return cell
