"""`hashkin query` and `hashkin duplicates`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
from typer import Argument, Option

from hashkin.arrays import Floats, Mode
from hashkin.cli.options import Collection, Data, Database, Json
from hashkin.cli.terminal import json_text, open_engine, print_table, progress_bar
from hashkin.errors import InvalidInputError, LimitExceededError

if TYPE_CHECKING:
    from hashkin.api.envelopes import Found, Row
    from hashkin.backend import Engine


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
    if (file is None) == (item_id is None):
        raise InvalidInputError("give either a FILE or --id")
    options = {"k": k, "mode": mode, "recall": recall, "filter": _loaded(filter_)}
    with open_engine(data, database) as engine:
        found = _search(engine, collection, file, item_id, options)
    if as_json:
        results = [own["results"] for own in found]
        print(json_text(found[0] if len(found) == 1 else found[0] | {"results": results}))
        return
    for row, own in enumerate(found):
        if len(found) > 1:
            print(f"Query {row}")
        print_results(own["results"])


def _search(
    engine: "Engine", name: str, file: Path | None, item_id: str | None, options: dict[str, Any]
) -> list["Found[Row]"]:
    from hashkin import backend, images
    from hashkin.api.requests import ImageQueryRequest, QueryRequest
    from hashkin.api.validation import checked

    if file is None:
        return [backend.query(engine, name, checked(QueryRequest, id=item_id, **options))]
    if images.is_image_name(file):
        upload = checked(ImageQueryRequest, files=[(str(file), file.read_bytes())], options=options)
        return [backend.query_image(engine, name, upload)]
    found = []
    for vector in _vectors(file, engine.settings.max_batch_queries):
        found.append(backend.query(engine, name, checked(QueryRequest, vector=vector, **options)))
        options["model"] = found[0]["model"]  # the output names one model
    return found


def print_results(results: list["Row"]) -> None:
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


def _vectors(path: Path, limit: int) -> Floats:
    import numpy as np

    from hashkin import files

    parts = []
    for batch in files.read_items(path).batches():
        parts.append(batch.vectors)
        if sum(map(len, parts)) > limit:
            raise LimitExceededError(f"{path} holds more than the limit of {limit} queries")
    if not parts:
        raise InvalidInputError(f"{path} holds no vectors")
    return np.concatenate(parts)


def duplicates(
    max_distance: Annotated[float, Option(min=0, help="By the collection's metric.")],
    exact: Annotated[
        bool, Option("--exact", help="Compare every pair even past 100,000 items.")
    ] = False,
    collection: Collection = "default",
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """List pairs of near-duplicates, nearest first."""
    from hashkin import backend

    with open_engine(data, database) as engine, progress_bar() as progress:
        pairs = backend.duplicates(engine, collection, max_distance, exact=exact, progress=progress)
    if as_json:
        print(json_text([pair._asdict() for pair in pairs]))
    elif pairs:
        print_table(["first", "second", "distance"], [(a, b, f"{d:.4g}") for a, b, d in pairs])
    else:
        print(f"No two items are within {max_distance:g} of each other.")
