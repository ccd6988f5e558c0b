"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
OWNERS = {
    "codes": "model",
    "items": "collection",
    "staged": "import_id",
    "terms": "collection",
    "tombstones": "collection",
}
# A table, an index, and how many rows share none, one and both of the index's columns.
ROWS_BY_PREFIX = [
    ("items", "items", "1000000 1000000 1"),
    ("items", "items_by_id", "1000000 1000000 1"),
    ("items", "items_by_change", "1000000 1000000 1"),
    ("staged", "staged", "1000000 1000000 1"),
    ("staged", "staged_by_id", "1000000 1000000 1"),
]


def upgrade() -> None:
    op.create_table(
        "codes",
        sa.Column("model", sa.Integer(), nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("model", "slot"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "collections",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", NAME, nullable=True),
        sa.Column("epoch", sa.Text(), nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("dimensions", sa.Integer(), nullable=True),
        sa.Column("embedder", sa.Text(), nullable=True),
        sa.Column("counter", sa.BigInteger(), nullable=False),
        sa.Column("pruned_through", sa.BigInteger(), nullable=False),
        sa.Column("next_key", sa.BigInteger(), nullable=False),
        sa.Column("item_count", sa.BigInteger(), nullable=False),
        sa.Column("labelled_count", sa.BigInteger(), nullable=False),
        sa.Column("label_changes", sa.BigInteger(), nullable=False),
        sa.Column("active_model", sa.Integer(), nullable=True),
        sa.Column("next_model", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("collection", sa.Integer(), nullable=False),
        sa.Column("lease_ends", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "items",
        sa.Column("collection", sa.Integer(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("id", NAME, nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("changed", sa.BigInteger(), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("metadata", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("collection", "key"),
        sqlite_with_rowid=False,
    )
    op.create_index("items_by_change", "items", ["collection", "changed"])
    op.create_index("items_by_id", "items", ["collection", "id"], unique=True)
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("collection", sa.Integer(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=True),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("model", sa.Integer(), nullable=True),
        sa.Column("activated", sa.Boolean(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("jobs_by_state", "jobs", ["state"])
    op.create_table(
        "models",
        sa.Column("collection", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("fitted_keys", sa.LargeBinary(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("collection", "version"),
    )
    op.create_table(
        "pictures",
        sa.Column("slot", ROW_ID, autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("thumbnail", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("slot"),
    )
    op.create_table(
        "staged",
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("id", NAME, nullable=True),
        sa.Column("labels", sa.Text(), nullable=True),
        sa.Column("metadata", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("import_id", "slot"),
        sqlite_with_rowid=False,
    )
    op.create_index("staged_by_id", "staged", ["import_id", "id"])
    op.create_table(
        "terms",
        sa.Column("collection", sa.Integer(), nullable=False),
        sa.Column("field", sa.LargeBinary(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("whole", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("collection", "field", "value", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tombstones",
        sa.Column("collection", sa.Integer(), nullable=False),
        sa.Column("changed", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("deleted_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("collection", "changed"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "vectors",
        sa.Column("slot", ROW_ID, autoincrement=False, nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("slot"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("takes_jobs", sa.Boolean(), nullable=False),
        sa.Column("lease_ends", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    _steer_planner()


def _steer_planner() -> None:
    """Say that one collection, model or import may have a great many rows.

    SQLite would assume ten, and PostgreSQL one for any that its last sample missed. Either would
    then look an id up by reading the whole collection.
    """
    if op.get_bind().dialect.name == "postgresql":
        for table, column in OWNERS.items():
            op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} SET STATISTICS 0")
        return
    op.execute("ANALYZE sqlite_master")  # makes the table of statistics, and later rereads it
    statistics = sa.table("sqlite_stat1", sa.column("tbl"), sa.column("idx"), sa.column("stat"))
    op.execute(statistics.insert().values(ROWS_BY_PREFIX))
    op.execute("ANALYZE sqlite_master")
