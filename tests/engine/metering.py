"""Counting a database's work, which unlike its time is the same on every machine."""

from contextlib import contextmanager

from sqlalchemy import event
from sqlalchemy.pool import Pool

from hashkin.store import schema

_PAGES_READ = """
SELECT sum(heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit)
FROM pg_statio_user_tables WHERE schemaname = current_schema()
"""


@contextmanager
def metering(engine):
    """A function that gives the work so far: SQLite's steps, or PostgreSQL's pages."""
    steps = []

    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 20)

    def report_pages(connection, *_):
        connection.execute("SELECT pg_stat_force_next_flush()")

    def pages():
        with engine.database.read() as connection:
            return connection.exec_driver_sql(_PAGES_READ).scalar_one()

    is_local = engine.database.is_local
    if not is_local:
        # Autovacuum's pages would be counted as ours, and it would renew the statistics.
        with engine.database.write() as connection:
            for table in schema.metadata.tables:
                connection.exec_driver_sql(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
    listener = (Pool, "checkout", count_steps) if is_local else (Pool, "checkin", report_pages)
    event.listen(*listener)
    try:
        yield steps.__len__ if is_local else pages
    finally:
        event.remove(*listener)
