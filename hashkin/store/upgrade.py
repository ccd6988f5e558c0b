"""Brings a database to the present schema, safely when several processes start at once."""

from filelock import FileLock
from sqlalchemy import Connection, Engine, inspect, text

from hashkin.errors import NewerFormatError
from hashkin.store.schema import REVISION

_ADVISORY_LOCK = int.from_bytes(b"hashkin")
_VERSION_TABLE = "hashkin_version"


def upgrade(engine: Engine) -> None:
    with engine.connect() as connection:
        if _is_current(connection):
            return
        if engine.dialect.name == "sqlite":
            # Changing the journal mode fails, rather than waits, if another process is at it.
            with FileLock(f"{engine.url.database}.lock"):
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                _migrate(connection)
        else:
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
            _migrate(connection)


def revision_of(connection: Connection) -> str | None:
    """The format version of a hashkin database; None for any other."""
    if not inspect(connection).has_table(_VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {_VERSION_TABLE}"))
    return revision


def _is_current(connection: Connection) -> bool:
    revision = revision_of(connection)
    if revision is not None and revision > REVISION:
        raise NewerFormatError(
            f"the database has format {revision}, and this hashkin reads up to {REVISION}: "
            "upgrade hashkin"
        )
    return revision == REVISION


def _migrate(connection: Connection) -> None:
    # Alembic is slow to import, and most starts do not need it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": _VERSION_TABLE})
    config.set_main_option("script_location", "hashkin.migrations:.")
    command.upgrade(config, "head")
    connection.commit()
