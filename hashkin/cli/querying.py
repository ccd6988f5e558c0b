"""`hashkin query` and `hashkin duplicates`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
from typer import Argument, Option

from hashkin.arrays import Floats, Mode
from hashkin.cli.options import Collection, Data, Database, Json
from hashkin.cli.terminal import json_text, open_engine, print_table, progress_bar
from hashkin.errors import ConflictError, InvalidInputError, LimitExceededError

if TYPE_CHECKING:
    from hashkin.engine.core import Engine
    from hashkin.engine.reading import Shown

# Up to here every pair is compared. Past it, that takes minutes.
_COMPARED_EXACTLY = 100_000


def query(
    file: Annotated[Path | None, Argument(help="A photograph, or a file of vectors.")] = None,
    item_id: Annotated[str | None, Option("--id", help="Search with this stored item.")] = None,
    k: Annotated[int, Option("-k", "--k", min=1, max=10_000, help="How many results.")] = 10,
    mode: Annotated[Mode, Option(help="What to rank by.")] = "semantic",
    recall: Annotated[
        float | None, Option(help="The share of the true nearest to aim for, 0.5 to 0.999.")
    ] = None,
    filter_: Annotated[
        str, Option("--filter", metavar="JSON", help="Only items that pass this filter.")
    ] = "{}",
    collection: Collection = "default",
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Search with a stored item, a photograph, or each vector in a file."""
    from hashkin.engine import searching
    from hashkin.filters import parse_filter
    from hashkin.index import Search
    from hashkin.items import checked_id

    if (file is None) == (item_id is None):
        raise InvalidInputError("give either a FILE or --id")
    with open_engine(data, database) as engine:
        wanted = parse_filter(_loaded(filter_), engine.settings)
        subjects = _vectors(engine, collection, file) if file else [checked_id(item_id, "--id")]
        asked = searching.Query(
            subjects, Search(k, mode, recall=recall), wanted, where="the query".format
        )
        answer = searching.search(engine, collection, asked)
    if as_json:
        print(json_text(answer.reply(single=len(subjects) == 1)))
        return
    for row, own in enumerate(answer.results):
        if len(subjects) > 1:
            print(f"Query {row}")
        print_results(own)


def print_results(results: list["Shown"]) -> None:
    rows = [
        (
            result["id"],
            f"{result['distance']:.4g}",
            ", ".join(result["labels"]),
            result["predicted_label"] and "{predicted_label} ({confidence:.2f})".format(**result),
        )
        for result in orjson.loads(json_text(results))
    ]
    print_table(["id", "distance", "labels", "predicted"], rows)


def _loaded(filter_: str) -> Any:
    try:
        return orjson.loads(filter_)
    except orjson.JSONDecodeError as error:
        raise InvalidInputError(f"--filter is not valid JSON: {error}") from None


def _vectors(engine: "Engine", name: str, path: Path) -> Floats:
    import numpy as np

    from hashkin import files, images

    if images.is_image_name(path):
        return _embedded(engine, name, path)
    parts, limit = [], engine.settings.max_batch_queries
    for batch in files.read_items(path).batches():
        parts.append(batch.vectors)
        if sum(map(len, parts)) > limit:
            raise LimitExceededError(f"{path} holds more than the limit of {limit} queries")
    if not parts:
        raise InvalidInputError(f"{path} holds no vectors")
    return np.concatenate(parts)


def _embedded(engine: "Engine", name: str, path: Path) -> Floats:
    from hashkin import images

    embedder = engine.require(name).embedder
    if embedder is None:
        raise ConflictError(f"{name!r} was made from vectors, so it cannot embed a photograph")
    (outcome,) = images.embed_images([path.read_bytes()], embedder)
    if isinstance(outcome, InvalidInputError):
        raise InvalidInputError(f"{path}: {outcome}")
    return outcome.vector[None]


def duplicates(
    max_distance: Annotated[float, Option(min=0, help="By the collection's metric.")],
    exact: Annotated[
        bool, Option("--exact", help=f"Compare every pair even past {_COMPARED_EXACTLY:,} items.")
    ] = False,
    collection: Collection = "default",
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """List pairs of near-duplicates, nearest first."""
    from hashkin.engine import indexing
    from hashkin.engine.duplicates import duplicate_pairs

    if not math.isfinite(max_distance):
        raise InvalidInputError("--max-distance must be a finite number")
    with open_engine(data, database) as engine, progress_bar() as progress:
        stored = engine.require(collection)
        if not (exact := exact or stored.item_count <= _COMPARED_EXACTLY):
            indexing.complete(engine, stored, progress)
        with engine.snapshot(collection) as snapshot:
            found = duplicate_pairs(snapshot, max_distance, exact=exact, progress=progress)
            pairs = sorted(found, key=lambda pair: pair.distance)
    if as_json:
        print(json_text([pair._asdict() for pair in pairs]))
    elif pairs:
        print_table(["first", "second", "distance"], [(a, b, f"{d:.4g}") for a, b, d in pairs])
    else:
        print(f"No two items are within {max_distance:g} of each other.")
