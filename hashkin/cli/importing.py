"""`hashkin import`."""

import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hashkin.arrays import Metric
from hashkin.cli import file_options
from hashkin.cli.options import Collection, Data, Database, Json, Ray
from hashkin.cli.terminal import open_engine, progress_bar, report
from hashkin.errors import InvalidInputError
from hashkin.images import DEFAULT_MODEL, MAX_PIXELS
from hashkin.images.embedding import lasting_name
from hashkin.items import checked_id

if TYPE_CHECKING:
    from hashkin.engine.loading import Load, Outcome

_EXAMPLES = 5
_PILLOW_PIXELS = 178_956_970


def import_(
    path: Annotated[Path | None, Argument(help="A file of vectors, or a folder of images.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A sheet of id and label. It needs no PATH.")
    ] = None,
    metric: Annotated[
        Metric | None, Option(help="For a new collection.", show_default="l2; cosine for images")
    ] = None,
    recall: Annotated[
        float | None, Option(help="The default recall of the collection's queries, 0.5 to 0.999.")
    ] = None,
    id_prefix: Annotated[str, Option(metavar="TEXT", help="Put this before every id.")] = "",
    overwrite: Annotated[
        bool, Option("--replace", help="Let a file without ids overwrite items by row number.")
    ] = False,
    prune: Annotated[bool, Option("--prune", help="Delete items that PATH lacks.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only report.")] = False,
    vectors_key: file_options.VectorsKey = None,
    labels_key: file_options.LabelsKey = None,
    id_key: file_options.IdKey = None,
    transpose: file_options.Transpose = False,
    delimiter: file_options.Delimiter = None,
    decimal: file_options.Decimal = None,
    header: file_options.Header = None,
    label_separator: file_options.LabelSeparator = None,
    encoding: file_options.Encoding = "utf-8-sig",
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The image model: a Hugging Face name or a folder.",
            show_default=f"the collection's, or {DEFAULT_MODEL}",
        ),
    ] = None,
    folder_labels: Annotated[bool, Option(help="Label new images by their subfolder.")] = True,
    max_pixels: Annotated[
        int, Option(min=1, max=_PILLOW_PIXELS, help="Skip larger images.")
    ] = MAX_PIXELS,
    ray: Ray = None,
    collection: Collection = "default",
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Add or update items from a folder of images, or from a .npy, .npz, .csv, .tsv, .jsonl,
    .parquet, .fvecs, .bvecs, .hdf5 or .mat file."""
    from hashkin.engine import catalogue, checks, loading
    from hashkin.files import ReadOptions, read_items, read_labels

    if path is None and (labels is None or prune):
        raise InvalidInputError("give a file or folder to import")
    if recall is not None:
        checks.check_recall(recall)
    general = ReadOptions(id_prefix=id_prefix, label_separator=label_separator, encoding=encoding)
    options = replace(
        general,
        vectors_key=vectors_key,
        labels_key=labels_key,
        id_key=id_key,
        transpose=transpose,
        delimiter=delimiter,
        decimal=decimal,
        header=header,
    )
    source = read_items(path, options) if path and not path.is_dir() else None
    # The options that describe a table go to the file of vectors if there is one.
    sheet = read_labels(labels, general if source else options) if labels else {}
    name, embedder = checked_id(collection, "--collection"), model and lasting_name(model)
    with open_engine(data, database) as engine, progress_bar() as progress:
        load = loading.Load(
            engine, name, sheet, id_prefix, metric, embedder or None, prune, dry_run, progress
        )
        if source:
            outcome, layout = loading.load_file(load, source, overwrite=overwrite), source.layout
        elif path:
            layout = f"images embedded by {loading.embedder_for(load)}"
            outcome = _load_folder(load, path, folder_labels, max_pixels, ray)
        else:
            outcome, layout = loading.load_labels(load), "labels alone"
        if recall is not None and not dry_run:
            catalogue.set_recall(engine, name, recall)
    result = asdict(outcome) | {"collection": name, "layout": layout, "dry_run": dry_run}
    report(result, _summary(outcome, name, layout, dry_run), as_json)


def _load_folder(
    load: "Load", path: Path, folder_labels: bool, max_pixels: int, ray: str | None
) -> "Outcome":
    from hashkin.cluster import ray_map
    from hashkin.engine.loading import load_folder
    from hashkin.images import scan_folder

    # Pillow warns of odd EXIF data, and of sizes that our own limit deals with.
    warnings.filterwarnings("ignore", module="PIL")
    load.progress("looking for images", 0)
    folder = scan_folder(path, load.id_prefix)
    with nullcontext(map) if ray is None else ray_map(ray, use_gpus=True) as mapper:
        return load_folder(
            load, folder, folder_labels=folder_labels, max_pixels=max_pixels, mapper=mapper
        )


def _summary(outcome: "Outcome", name: str, layout: str, dry_run: bool) -> str:
    counts = {
        "added": outcome.added,
        "updated": outcome.updated,
        "unchanged": outcome.unchanged,
        "deleted": outcome.deleted,
        "labelled from the sheet": outcome.labelled,
    }
    changes = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    lines = [
        f"{'New collection' if outcome.created else 'Collection'} {name!r}: {changes}.",
        f"Read as: {layout}.",
        *_about_labels(outcome.labels),
    ]
    if outcome.other_files:
        kinds = [f"{count:,} {kind}" for kind, count in outcome.other_files.items()]
        lines.append(
            f"Skipped {sum(outcome.other_files.values()):,} other file(s): {_some(kinds)}."
        )
    if outcome.skipped:
        lines.append(f"Skipped {len(outcome.skipped):,} unusable image(s); --json lists them all:")
        lines += [f"  {path!r}: {cause}" for path, cause in outcome.skipped.items()][:_EXAMPLES]
    if outcome.unmatched:
        shown = _some(list(map(repr, outcome.unmatched)))
        lines.append(f"{len(outcome.unmatched):,} id(s) in the sheet match no item: {shown}.")
    return "\n".join([*lines, "This was a dry run: nothing was changed."] if dry_run else lines)


def _about_labels(counts: dict[str, int]) -> Iterator[str]:
    if counts:
        yield f"Labels given: {_some([f'{label!r} ({n:,})' for label, n in counts.items()])}."
    if pairs := [f"{first!r} and {second!r}" for first, second in _lookalikes(counts)]:
        yield f"These look alike, but are different labels: {_some(pairs)}."


def _lookalikes(labels: Iterable[str]) -> Iterator[tuple[str, str]]:
    first: dict[str, str] = {}
    for label in labels:
        plain = unicodedata.normalize("NFKC", label).casefold().replace("_", " ").rstrip(". ")
        if (other := first.setdefault("".join(plain.split()), label)) != label:
            yield other, label


def _some(texts: list[str]) -> str:
    more = len(texts) - _EXAMPLES
    return ", ".join(texts[:_EXAMPLES]) + (f" and {more:,} more" if more > 0 else "")
