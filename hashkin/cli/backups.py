"""`hashkin backup`, `hashkin restore` and `hashkin vacuum`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from hashkin.cli.options import Data, Database, Json
from hashkin.cli.terminal import open_engine, progress_bar, report, unwinding_on_sigterm


def backup(
    file: Annotated[Path, Argument(help="The file to create.")],
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Save every collection, with its models and thumbnails. The service can keep running."""
    from hashkin import backend

    with unwinding_on_sigterm(), open_engine(data, database) as engine, progress_bar() as progress:
        names = [own.name for own in backend.back_up(engine, file, progress)["collections"]]
    report({"collections": names}, f"Saved {len(names)} collection(s) to {file}.", as_json)


def restore(
    file: Annotated[Path, Argument(help="A file from hashkin backup.")],
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Fill an empty SQLite or PostgreSQL database from a backup."""
    from hashkin import backend

    with unwinding_on_sigterm(), open_engine(data, database) as engine, progress_bar() as progress:
        names = [own.name for own in backend.restore(engine, file, progress)["collections"]]
    report({"collections": names}, f"Restored {len(names)} collection(s) from {file}.", as_json)


def vacuum(data: Data = None, database: Database = None) -> None:
    """Remove what deletions have left, and give the space back to the disk."""
    from hashkin import backend

    with open_engine(data, database) as engine:
        backend.vacuum(engine)
    if engine.database.is_local:
        print("Removed what was deleted. The database file holds no free space.")
    else:
        print("Removed what was deleted. PostgreSQL's autovacuum will free its space for reuse.")
