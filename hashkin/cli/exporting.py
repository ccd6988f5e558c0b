"""`hashkin export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hashkin.arrays import Bytes
from hashkin.cli.options import Collection, Data, Database, Json
from hashkin.cli.terminal import open_engine, progress_bar, report
from hashkin.errors import InvalidInputError
from hashkin.items import ItemBatch


def export(
    file: Annotated[Path, Argument(help="The .npz, .jsonl or .parquet file to write.")],
    codes: Annotated[bool, Option("--codes", help="Add the active model's codes.")] = False,
    collection: Collection = "default",
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Write a collection's ids, vectors, labels and metadata to a file that import reads back."""
    from hashkin.engine.reading import export_batches
    from hashkin.files import write_items

    with (
        open_engine(data, database) as engine,
        engine.snapshot(collection) as snapshot,
        progress_bar() as progress,
    ):
        row = snapshot.collection
        if row.dimensions is None:
            raise InvalidInputError(f"{collection!r} has never held an item")

        def batches() -> Iterator[tuple[ItemBatch, Bytes | None]]:
            done = 0
            for batch, packed in export_batches(snapshot, codes):
                yield batch, packed
                done += len(batch)
                progress("exporting", done / row.item_count)

        count = write_items(file, batches(), metric=row.metric, dimensions=row.dimensions)
    summary = f"Wrote {count:,} items to {file}."
    if row.embedder:
        summary += f" To search them by photograph, import it with --model {row.embedder}."
    report({"exported": count, "file": str(file), "embedder": row.embedder}, summary, as_json)
