"""Health, metrics, backups and disk space."""

from contextlib import suppress
from pathlib import Path

from hashkin.api.envelopes import Collections, Health
from hashkin.backend.catalogue import DEFAULT_COLLECTION, list_collections
from hashkin.engine import cleanup
from hashkin.engine.core import Engine
from hashkin.errors import InvalidInputError, NotFoundError
from hashkin.progress import Progress, silent
from hashkin.store import backup


def check_database(engine: Engine) -> Health:
    """Raises if it does not answer, is damaged, or is of a later release."""
    engine.find(DEFAULT_COLLECTION)
    return {"status": "ok"}


def metrics(engine: Engine) -> str:
    """What is stored, as Prometheus text."""
    # Not at the top, because the library decides where a server counts when it is imported.
    from prometheus_client import generate_latest

    from hashkin.backend.gauges import Gauges

    return generate_latest(Gauges(engine)).decode()


def back_up(engine: Engine, path: Path, progress: Progress = silent) -> Collections:
    saved = list_collections(engine)
    if not saved["collections"]:
        raise InvalidInputError("there are no collections here: check --data and --database")
    backup.back_up(engine.database, path, progress)
    return saved


def restore(engine: Engine, path: Path, progress: Progress = silent) -> Collections:
    engine.settings.data.mkdir(parents=True, exist_ok=True)
    backup.restore(engine.database, path, engine.settings.data, progress)
    return list_collections(engine)


def vacuum(engine: Engine) -> None:
    """Remove what deletions have left, and give the space back to the disk."""
    for collection in engine.collections():
        with suppress(NotFoundError):  # a server has just done so
            cleanup.clear_leftovers(engine, collection.id)
    engine.database.shrink(rewrite=True)
