"""What each column of a table is for. CSV, JSON Lines and Parquet all decide it here."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, TypeAlias

from hashkin.errors import InvalidInputError
from hashkin.files import names
from hashkin.files.options import ReadOptions
from hashkin.files.values import metadata_from
from hashkin.items import Metadata

Kind: TypeAlias = Literal["number", "vector", "other"]

EXPORT_COLUMNS = frozenset({"id", "vector", "labels", "metadata", "metric"})
TABLE_COLUMNS = ("id", "labels", "predicted_label", "confidence")
"""The first columns of `to_pandas` and `to_arrow`."""
CODE_COLUMN = "code"
UNNAMED_INDEX = "Unnamed: 0"

# pandas writes its index under these names.
_INDEX = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_0__")
# A column of lists is weighed against numbered columns as if it were this many.
_LIST_WEIGHT = 8


@dataclass(frozen=True)
class Columns:
    vectors: list[str]
    spread: bool
    """Whether each of `vectors` holds one number, rather than the one of them a whole vector."""
    id: str | None
    labels: str | None
    metadata: list[str]
    unused: list[str]
    is_export: bool

    @property
    def layout(self) -> str:
        return names.layout(self.vectors, self.id, self.labels, self.metadata, self.unused)


def choose_columns(kinds: Mapping[str, Kind], options: ReadOptions) -> Columns:
    """Give each column its role, from its name and the kind of value it holds."""
    is_export = kinds.keys() >= EXPORT_COLUMNS
    id_name, label_name = id_and_label_columns(kinds, options)
    index = [name for name in kinds if _INDEX.fullmatch(name) and name not in (id_name, label_name)]
    if id_name is None and options.id_key is None and index and kinds[index[0]] == "other":
        id_name = index.pop(0)
    taken = {id_name, label_name, *index, *(("metric", CODE_COLUMN) if is_export else ())}
    free = {name: kind for name, kind in kinds.items() if name not in taken}
    vectors = _given(free, options.vectors_key) if options.vectors_key else _found(free)
    spread = len(vectors) > 1 or kinds[vectors[0]] == "number"
    taken.update(vectors)
    metadata = [name for name in free if name not in taken]
    return Columns(vectors, spread, id_name, label_name, metadata, index, is_export)


def id_and_label_columns(
    columns: Collection[str], options: ReadOptions
) -> tuple[str | None, str | None]:
    def free(*others: str | None) -> list[str]:
        return [name for name in columns if name not in others]

    keys = options.labels_key, options.vectors_key
    id_name = names.find(free(*keys), options.id_key, names.ID_NAMES, "--id-key")
    others = free(id_name, options.vectors_key)
    return id_name, names.find(others, options.labels_key, names.LABEL_NAMES, "--labels-key")


def row_metadata(fields: dict[str, object]) -> Metadata | None:
    return metadata_from(fields.pop("metadata", None), fields)


def _given(free: Mapping[str, Kind], key: str) -> list[str]:
    columns = list(free)
    if key in free:
        return [key]
    if "," in key:
        return [name for part in key.split(",") for name in _given(free, part.strip())]
    if ":" in key:
        ends = (names.named(columns, end, "--vectors-key") for end in key.split(":", 1))
        first, last = sorted(map(columns.index, ends))
        return columns[first : last + 1]
    matching = [name for name in columns if fnmatchcase(name.casefold(), key.casefold())]
    return sorted(matching, key=_numbers_in) or [names.named(columns, key, "--vectors-key")]


def _found(free: Mapping[str, Kind]) -> list[str]:
    named = names.find(free, None, names.VECTOR_NAMES, "--vectors-key")
    if named is not None and free[named] == "vector":
        return [named]
    choices = [(len(family), family) for family in _numbered_families(free)]
    choices += [(_LIST_WEIGHT, [name]) for name, kind in free.items() if kind == "vector"]
    choices.sort(key=lambda choice: -choice[0])
    if len(choices) > 1 and choices[0][0] <= 2 * choices[1][0]:
        firsts = names.listed([columns[0] for _, columns in choices])
        raise InvalidInputError(
            f"the vectors could start at any of {firsts}: name their columns with --vectors-key"
        )
    if choices:
        return choices[0][1]
    if named is not None:
        return [named]
    numeric = [name for name, kind in free.items() if kind == "number"]
    if len(numeric) < 2:
        raise InvalidInputError(
            f"found no vectors among the columns {names.listed(free)}: name them with --vectors-key"
        )
    return numeric


def _numbered_families(free: Mapping[str, Kind]) -> list[list[str]]:
    """Numeric columns whose names differ only in a number, in that number's order."""
    families = defaultdict(list)
    for name in free:
        families[re.sub(r"\d+", "0", name.casefold())].append(name)
    return [
        sorted(family, key=_numbers_in)
        for family in families.values()
        if len(family) > 1 and 2 * sum(free[name] == "number" for name in family) >= len(family)
    ]


def _numbers_in(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]
