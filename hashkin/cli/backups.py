"""`hashkin backup` and `hashkin restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from hashkin.cli.options import Data, Database, Json
from hashkin.cli.terminal import open_engine, progress_bar, report
from hashkin.errors import InvalidInputError


def backup(
    file: Annotated[Path, Argument(help="The file to create.")],
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Save every collection, with its models and thumbnails. The service can keep running."""
    from hashkin.engine.catalogue import list_collections
    from hashkin.store.backup import back_up

    with open_engine(data, database) as engine, progress_bar() as progress:
        names = [collection.name for collection in list_collections(engine)]
        if not names:
            raise InvalidInputError("there are no collections here: check --data and --database")
        back_up(engine.database, file, progress)
    report({"collections": names}, f"Saved {len(names)} collection(s) to {file}.", as_json)


def restore(
    file: Annotated[Path, Argument(help="A file from hashkin backup.")],
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Fill an empty SQLite or PostgreSQL database from a backup."""
    from hashkin.engine.catalogue import list_collections
    from hashkin.store import backup as backups

    with open_engine(data, database) as engine, progress_bar() as progress:
        engine.settings.data.mkdir(parents=True, exist_ok=True)
        backups.restore(engine.database, file, engine.settings.data, progress)
        names = [collection.name for collection in list_collections(engine)]
    report({"collections": names}, f"Restored {len(names)} collection(s) from {file}.", as_json)
