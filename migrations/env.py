"""Runs the migrations in the transaction that hashkin.store.upgrade has opened and locked."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
context.run_migrations()
