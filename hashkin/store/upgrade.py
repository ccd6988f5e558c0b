"""Brings a database to the present schema, safely when several processes start at once."""

import threading

from filelock import FileLock
from sqlalchemy import Connection, Engine, func, inspect, select, text
from sqlalchemy.exc import ProgrammingError
from sqlalchemy.schema import CreateSchema

from hashkin.errors import InvalidInputError, NewerFormatError
from hashkin.store import postgresql, sqlite
from hashkin.store.schema import REVISION, VERSION_TABLE

_ADVISORY_LOCK = int.from_bytes(b"hkin")
_ALEMBIC = threading.Lock()  # it keeps the connection that it is migrating in a global


def upgrade_sqlite(engine: Engine, file: sqlite.File) -> None:
    file.reserve.allow_opening()
    with engine.connect() as connection:
        if _is_current(connection):
            return
        # Changing the journal mode fails, rather than waits, if another process is at it.
        with FileLock(f"{file.path}.lock"):
            connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")  # if the file is new
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            _migrate(connection)


def upgrade_postgresql(engine: Engine, server: postgresql.Server) -> None:
    with engine.connect() as connection:
        postgresql.begin(connection, "BEGIN")
        if _is_current(connection):
            return
        connection.rollback()  # or it might go on missing tables that another process has made
        postgresql.begin(connection, "BEGIN ISOLATION LEVEL READ COMMITTED")
        schema = server.schema or ""
        lock = func.pg_advisory_xact_lock(_ADVISORY_LOCK, func.hashtext(schema))
        connection.execute(select(lock))
        try:
            if not inspect(connection).has_schema(schema):  # IF NOT EXISTS needs the privilege too
                connection.execute(CreateSchema(schema))
            _migrate(connection)
        except ProgrammingError as error:
            cause = str(error.orig).splitlines()[0]
            raise InvalidInputError(
                f"cannot make hashkin's tables in the schema {schema!r} ({cause}): "
                "add ?schema=NAME to the URL, naming an empty schema that this role may create in"
            ) from error


def revision_of(connection: Connection) -> str | None:
    """The format version of a hashkin database; None for any other."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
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

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", "hashkin.migrations:.")
    with _ALEMBIC:
        command.upgrade(config, "head")
    connection.commit()
