"""Importing a file, a folder of photographs or a sheet of labels, from start to finish."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import PurePosixPath
from typing import TypeAlias

from hashkin import images
from hashkin.arrays import Metric
from hashkin.cluster import Mapper
from hashkin.engine import checks, reading, writing
from hashkin.engine.core import Engine
from hashkin.engine.importing import import_items, index_imported
from hashkin.errors import ConflictError, InvalidInputError
from hashkin.files import Source
from hashkin.images.folders import EmbeddedBatch, Folder
from hashkin.items import ItemBatch, ItemEdit
from hashkin.progress import Progress, silent, within
from hashkin.store import items
from hashkin.store.sql import ROWS_AT_ONCE

Sheet: TypeAlias = dict[str, list[str]]
"""Labels by id."""

# A column of captions taken for labels must not fill the memory.
_LABELS_COUNTED = 10_000


@dataclass
class Outcome:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    labelled: int = 0
    """Items that took labels from the sheet."""
    labels: dict[str, int] = field(default_factory=dict)
    """How many items were given each label, the commonest first."""
    unmatched: list[str] = field(default_factory=list)
    """The sheet's ids that no item has."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The cause for each image that could not be used."""
    other_files: dict[str, int] = field(default_factory=dict)
    created: bool = False


@dataclass(frozen=True)
class Load:
    """What is asked of an import, whatever its source."""

    engine: Engine
    name: str
    sheet: Sheet = field(default_factory=dict)
    """These labels go before the source's own."""
    id_prefix: str = ""
    metric: Metric | None = None
    embedder: str | None = None
    prune: bool = False
    dry_run: bool = False
    progress: Progress = silent
    given: Counter[str] = field(default_factory=Counter)
    """The labels given so far."""

    def count(self, labels: Iterable[Sequence[str] | None]) -> None:
        for label in chain.from_iterable(filter(None, labels)):
            if label in self.given or len(self.given) < _LABELS_COUNTED:
                self.given[label] += 1


def load_labels(load: Load) -> Outcome:
    load.engine.require(load.name)
    sheet = _prefixed(load)
    known = _existing(load, sheet)
    _check_some_match(sheet, known)
    _label(load, {item_id: sheet[item_id] for item_id in known})
    return _completed(load, Outcome(), sheet, known)


def load_file(load: Load, source: Source, *, overwrite: bool = False) -> Outcome:
    """All or nothing. `overwrite` lets row numbers take the place of ids that exist."""
    if load.prune and load.id_prefix:
        raise InvalidInputError(
            "--prune with a file would also delete the items outside --id-prefix: leave one out"
        )
    collection, overwrite = load.engine.find(load.name), overwrite or source.has_ids
    if collection and collection.item_count and not (overwrite or load.id_prefix):
        raise ConflictError(
            "the file has no ids, and the collection already has items: "
            "give --id-prefix to add these, or --replace to overwrite by row number",
            code="would_overwrite",
        )
    sheet, matched, elsewhere = _prefixed(load), set[str](), set[str]()

    def batches() -> Iterator[ItemBatch]:
        for batch in source.batches(within(load.progress, 0, 0.6)):
            matched.update(sheet.keys() & batch.ids)
            labelled = _labelled(batch, sheet)
            load.count(labelled.labels or ())
            yield labelled
        elsewhere.update(() if load.prune else _existing(load, sheet.keys() - matched))
        _check_some_match(sheet, matched | elsewhere)

    usual: Metric | None = "cosine" if load.embedder and not collection else None
    report = import_items(
        load.engine,
        load.name,
        batches(),
        metric=load.metric or source.metric or usual,
        embedder=load.embedder,
        overwrite=overwrite,
        prune=load.prune,
        dry_run=load.dry_run,
        progress=within(load.progress, 0.6, 1),
    )
    _label(load, {item_id: sheet[item_id] for item_id in elsewhere})
    outcome = Outcome(report.added, report.updated, deleted=report.deleted, created=report.created)
    return _completed(load, outcome, sheet, matched | elsewhere)


def embedder_for(load: Load) -> str:
    """The image model: the one asked for, or the collection's, or the default."""
    collection = load.engine.find(load.name)
    if collection is None:
        return load.embedder or images.DEFAULT_MODEL
    checks.check_settings(collection, load.metric, load.embedder)
    if collection.item_count and not (load.embedder or collection.embedder):
        raise ConflictError(
            f"{load.name!r} was made from vectors: name the image model that made them "
            "with --model, or give another --collection"
        )
    return load.embedder or collection.embedder or images.DEFAULT_MODEL


def load_folder(
    load: Load,
    folder: Folder,
    *,
    folder_labels: bool = True,
    max_pixels: int = images.MAX_PIXELS,
    mapper: Mapper = map,
) -> Outcome:
    """Embed what is new or changed. Each batch is stored at once, so a second run resumes."""
    model, stored = embedder_for(load), reading.fingerprints(load.engine, load.name)
    due = [photo for photo in folder.photos if stored.get(photo.id) != photo.fingerprint]
    # Uploaded images have no fingerprint, and were never in the folder.
    gone = folder.gone(item_id for item_id in stored if stored[item_id]) if load.prune else []
    new = {photo.id for photo in due} - _existing(load, (photo.id for photo in due))
    sheet = _by_photo(_prefixed(load), folder)
    known = _existing(load, sheet).difference(gone)
    _check_some_match(sheet, known | (sheet.keys() & new))
    outcome = Outcome(created=load.engine.find(load.name) is None)
    outcome.skipped, outcome.other_files = dict(folder.unreadable), dict(folder.other_files)
    to_label = new if folder_labels else ()
    if load.dry_run:
        load.count(sheet.get(photo.id, photo.labels_if(to_label)) for photo in due)
    else:
        embedded = images.embed_photos(
            folder.root, due, model, to_label=to_label, max_pixels=max_pixels, mapper=mapper
        )
        _store(replace(load, embedder=model, sheet=sheet), embedded, len(due), outcome)
    written = {photo.id for photo in due if photo.path not in outcome.skipped}
    outcome.added, outcome.updated = len(written & new), len(written - new)
    outcome.unchanged, outcome.deleted = len(folder.photos) - len(due), len(gone)
    if not written and not outcome.unchanged:
        path, cause = next(iter(outcome.skipped.items()))
        raise InvalidInputError(f"no image in {folder.root} can be used; {path!r}: {cause}")
    _label(load, {item_id: sheet[item_id] for item_id in known - written})
    if (gone or written) and not load.dry_run:
        for ids in _chunks(gone):
            writing.delete_items(load.engine, load.name, ids)
        index_imported(load.engine, load.engine.require(load.name), load.progress)
    return _completed(load, outcome, sheet, known | (sheet.keys() & written))


def _store(load: Load, embedded: Iterable[EmbeddedBatch], count: int, outcome: Outcome) -> None:
    done = 0
    load.progress("embedding", 0)
    for batch in embedded:
        if batch.items:
            labelled = _labelled(batch.items, load.sheet)
            load.count(labelled.labels or ())
            writing.write_items(
                load.engine, load.name, labelled, metric=load.metric, embedder=load.embedder
            )
        outcome.skipped |= batch.failures
        done += len(batch.items or ()) + len(batch.failures)
        load.progress("embedding", done / count)


def _prefixed(load: Load) -> Sheet:
    """A sheet may have the source's own ids, or the collection's."""
    if all(item_id.startswith(load.id_prefix) for item_id in load.sheet):
        return load.sheet
    return {load.id_prefix + item_id: labels for item_id, labels in load.sheet.items()}


def _by_photo(sheet: Sheet, folder: Folder) -> Sheet:
    """People name a photograph by its path, on any system, or by a file name that is unique."""

    def spelling(name: str) -> str:
        return unicodedata.normalize("NFC", name.replace("\\", "/"))

    ids = defaultdict(set)
    for photo in folder.photos if sheet else ():
        path = PurePosixPath(photo.path)
        for name in photo.path, path.name, path.stem, f"{folder.root.name}/{path}":
            ids[spelling(folder.id_prefix + name)].add(photo.id)
    found: Sheet = {}
    for name, labels in sheet.items():
        matches = ids[spelling(name)]
        item_id = next(iter(matches)) if len(matches) == 1 else name
        found[item_id] = list(dict.fromkeys(found.get(item_id, []) + labels))
    return found


def _labelled(batch: ItemBatch, sheet: Sheet) -> ItemBatch:
    if not sheet:
        return batch
    own = zip(batch.ids, batch.labels or [None] * len(batch), strict=True)
    return replace(batch, labels=[sheet.get(item_id, labels) for item_id, labels in own])


def _check_some_match(sheet: Sheet, matched: set[str]) -> None:
    if sheet and not matched:
        raise InvalidInputError(
            f"no item has any of the ids in the sheet of labels, such as {next(iter(sheet))!r}"
        )


def _completed(load: Load, outcome: Outcome, sheet: Sheet, matched: set[str]) -> Outcome:
    unmatched = [item_id for item_id in sheet if item_id not in matched]
    labels = dict(load.given.most_common())
    return replace(outcome, labelled=len(matched), labels=labels, unmatched=unmatched)


def _existing(load: Load, ids: Iterable[str]) -> set[str]:
    collection = load.engine.find(load.name)
    if collection is None:
        return set()
    with load.engine.database.read() as connection:
        found = (items.with_ids(connection, collection.id, part) for part in _chunks(ids))
        return {item_id for part in found for item_id in part}


def _label(load: Load, labels: Sheet) -> None:
    load.count(labels.values())
    for ids in () if load.dry_run else _chunks(sorted(labels)):
        edits = [ItemEdit(item_id, labels[item_id]) for item_id in ids]
        writing.edit_items(load.engine, load.name, edits)


def _chunks(ids: Iterable[str]) -> Iterator[list[str]]:
    """Short transactions, so that other writers get their turn."""
    listed = list(ids)
    return (listed[start : start + ROWS_AT_ONCE] for start in range(0, len(listed), ROWS_AT_ONCE))
