"""What a user can say about a file whose names and shapes do not speak for themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from hashkin.errors import InvalidInputError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is found from the file."""

    vectors_key: str | None = None
    """The array or column of vectors. For several columns: "a,b,c", "first:last" or "f*"."""
    labels_key: str | None = None
    """The array or column of labels, or "" for none."""
    id_key: str | None = None
    """The array or column of ids, or "" for none."""
    transpose: bool = False
    """The array of vectors has one column an item, not one row."""
    id_prefix: str = ""
    """Put before every id, whether the file's own or a row number."""
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    """Whether a CSV file has a row of column names."""
    label_separator: str | None = None
    """Splits a cell into several labels; "" keeps every cell whole."""
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        if self.delimiter == "\\t":  # a tab is hard to type in a shell
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InvalidInputError("--delimiter must be one character, and not a quote")
        if self.decimal not in (None, ".", ","):
            raise InvalidInputError("--decimal must be '.' or ','")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InvalidInputError(f"there is no text encoding {self.encoding!r}") from None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "ReadOptions":
        """From a command's options, which include others."""
        return cls(**{own.name: options[own.name] for own in fields(cls) if own.name in options})

    def for_any_file(self) -> "ReadOptions":
        """Without those that describe one table's layout."""
        return ReadOptions(
            id_prefix=self.id_prefix, label_separator=self.label_separator, encoding=self.encoding
        )
