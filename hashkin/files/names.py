"""Finding the ids, labels and vectors among a file's arrays or columns by their names."""

import re
from collections.abc import Collection, Sequence

from hashkin.errors import InvalidInputError

# Each in order of preference, as `plain` spells them.
_FILE_NAMES = ("filename", "filenames", "file", "path", "paths", "filepath", "imagepath")
ID_NAMES = ("id", "ids", "itemid", "imageid", *_FILE_NAMES, "imagename")
LABEL_NAMES = ("labels", "label", "class", "classes", "classname", "category", "target", "targets")
VECTOR_NAMES = ("vectors", "vector", "embeddings", "embedding", "features", "feature", "emb")

_LISTED = 8


def plain(name: str) -> str:
    """A name without the case, spaces and punctuation that vary between files."""
    return re.sub(r"[\W_]+", "", name).casefold()


def find(names: Collection[str], key: str | None, usual: Sequence[str], option: str) -> str | None:
    """The name that the user gave with `option`, or else the first of the usual ones."""
    if key is not None:
        return named(names, key, option) if key else None
    spelt = [(plain(name), name) for name in names]
    for wanted in usual:
        found = [name for spelling, name in spelt if spelling == wanted]
        if len(found) > 1 and wanted not in found:
            raise InvalidInputError(f"it has {listed(found)}: choose one with {option}")
        if found:
            return wanted if wanted in found else found[0]
    return None


def named(names: Collection[str], key: str, option: str) -> str:
    if key in names:
        return key
    found = [name for name in names if plain(name) == plain(key)]
    if len(found) != 1:
        raise InvalidInputError(f"{option} names {key!r}, but it has {listed(names)}")
    return found[0]


def listed(names: Collection[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    if len(shown) > _LISTED:
        shown[_LISTED - 2 : -1] = [f"{len(shown) - _LISTED + 1:,} more"]
    return ", ".join(shown) or "nothing"


def layout(
    vectors: Sequence[str],
    ids: str | None,
    labels: str | None,
    metadata: Sequence[str],
    unused: Sequence[str] = (),
) -> str:
    """What is read as what, so that a wrong guess is seen at once."""
    spread = f"{len(vectors):,} columns, {vectors[0]!r} to {vectors[-1]!r}"
    parts = [
        f"vectors from {spread if len(vectors) > _LISTED else listed(vectors)}",
        "ids are row numbers" if ids is None else f"ids from {ids!r}",
        "no labels" if labels is None else f"labels from {labels!r}",
    ]
    if metadata:
        parts.append(f"metadata from {listed(metadata)}")
    if unused:
        parts.append(f"{listed(unused)} not used")
    return "; ".join(parts)
