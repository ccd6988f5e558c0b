"""Alembic migrations. hashkin applies them itself when it first uses a database."""
